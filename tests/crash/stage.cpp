#include "tests/crash/stage.h"

#include <fmt/core.h>
#include <weir/client.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/crash/workload.h"
#include "tests/support/broker.h"
#include "tests/support/eventually.h"

namespace weir::crash {
namespace {

constexpr int most_drains = 5;

std::string last_words(const test::Process& process) {
  constexpr std::size_t most_bytes = 2000;
  const std::string all = process.err();
  return all.substr(all.size() - std::min(all.size(), most_bytes));
}

}  // namespace

Stage::Stage(std::uint64_t seed, const std::filesystem::path& data)
    : random_(seed),
      data_(data.empty() ? folder_ / "data" : data),
      address_(test::free_address()),
      relay_(address_),
      board_(Board::map(folder_ / "board")) {
  create_directory(folder_ / "history");
  start_weir();
  await("the first start", [&] { return has_served(); });
  define_workload(address_);
  kill_broker();
}

void Stage::start_weir() {
  broker_.emplace(fmt::format("exec weir serve --data '{}' --listen {}", data_.string(), address_));
}

void Stage::start_on_faulty_disk(std::optional<Cut> cut) {
  kill_broker();
  remove(folder_ / "orders");
  orders_sent_ = 0;
  if (cut) {
    send(DiskOrder::cut_after, *cut);
  }
  broker_.emplace(fmt::format("exec weir-crash-broker '{}' {} '{}' {}", data_.string(), address_,
                              (folder_ / "orders").string(), random_()));
}

void Stage::kill_broker() {
  power_cut();
  broker_.reset();
}

bool Stage::has_served() const {
  return broker_->out().find("serving gRPC") != std::string::npos;
}

void Stage::send(DiskOrder order, Cut cut) {
  std::ofstream(folder_ / "orders", std::ios::app)
      << fmt::format("{} {} {}\n", static_cast<int>(order), cut.operations,
                     cut.only ? static_cast<int>(*cut.only) : -1);
  ++orders_sent_;
}

Stage::DiskCounts Stage::order(DiskOrder order, Cut cut) {
  send(order, cut);
  DiskCounts counts;
  await("an order to the disk", [&] {
    std::istringstream out(broker_->out());
    std::size_t answers = 0;
    for (std::string word; out >> word;) {
      answers += word == "done" && out >> counts.syncs >> counts.failures ? 1 : 0;
    }
    return answers == orders_sent_;
  });
  return counts;
}

std::optional<test::DiskWork> Stage::power_cut() {
  if (!broker_ || broker_->running()) {
    return {};
  }
  const int status = broker_->wait().status;
  const int work = status - first_cut_status;
  if (work < 0 || work > static_cast<int>(test::DiskWork::log_reuse)) {
    throw std::runtime_error(
        fmt::format("the broker ended with status {}: {}", status, last_words(*broker_)));
  }
  return static_cast<test::DiskWork>(work);
}

void Stage::start_client(std::size_t slot) {
  const auto history = folder_ / "history" / fmt::format("{}-{}", slot, ++clients_started_);
  clients_.at(slot).emplace(fmt::format("exec weir-crash-client {} '{}' '{}' {} {}",
                                        parts.at(slot).behind_relay ? relay_.address() : address_,
                                        (folder_ / "board").string(), history.string(), slot,
                                        random_()));
}

void Stage::start_clients(bool producers) {
  for (std::size_t slot = 0; slot < parts.size(); ++slot) {
    if (parts.at(slot).produces == producers) {
      start_client(slot);
    }
  }
}

void Stage::start_producers() {
  start_clients(true);
}

void Stage::start_consumers() {
  start_clients(false);
}

void Stage::kill_clients() {
  for (auto& client : clients_) {
    client.reset();
  }
  relay_.cut();
}

void Stage::await(std::string_view what, const std::function<bool()>& condition) {
  const bool ended = test::eventually([&] {
    for (auto& client : clients_) {
      if (client && !client->running()) {
        throw std::runtime_error(fmt::format("a client ended with status {}: {}",
                                             client->wait().status, last_words(*client)));
      }
    }
    return power_cut() || condition();
  });
  if (!ended) {
    const std::string list = "WEIR_SERVER=" + address_ + " timeout 5 weir queue list";
    throw std::runtime_error(
        fmt::format("waited in vain for {}\n{}{}The broker said: {}", what, test::run(list).out,
                    test::run(list + " --namespace " + space_names[1]).out, last_words(*broker_)));
  }
}

bool Stage::served_since(std::size_t slot, Instant time) const {
  return std::ranges::any_of(board_->slots.at(slot).served,
                             [&](const auto& served) { return served > time; });
}

void Stage::await_traffic() {
  const Instant start = now();
  await("traffic", [&] {
    bool published = false;
    bool settled = false;
    for (std::size_t slot = 0; slot < parts.size(); ++slot) {
      (parts.at(slot).produces ? published : settled) |= served_since(slot, start);
    }
    return published && settled;
  });
}

void Stage::await_everybody() {
  board_->lull = true;
  const Instant start = now();
  for (std::size_t slot = 0; slot < parts.size(); ++slot) {
    const auto& served = board_->slots.at(slot).served;
    const auto goes_on = [&] {
      // A consumer may stand by, or lose a quiet queue to its rival.
      return parts.at(slot).produces ? std::all_of(served.begin(), served.begin() + ways_to_publish,
                                                   [&](const auto& time) { return time > start; })
                                     : served_since(slot, start);
    };
    await(fmt::format("client {} to go on", slot), goes_on);
  }
  board_->lull = false;
}

bool Stage::queues_are_empty() const {
  return std::ranges::all_of(space_names, [&](const char* space) {
    const auto queues = Client({{address_}, space, test::patience}).list_queues();
    return queues && std::ranges::all_of(*queues, [](const QueueInfo& queue) {
             return queue.ready + queue.leased + queue.delayed + queue.retrying == 0;
           });
  });
}

History Stage::drain() {
  board_->draining = true;
  // A restart comes before each look, so that what only a restart brings back is delivered too.
  for (int drains = 0;; ++drains) {
    kill_clients();
    kill_broker();
    start_weir();
    await("the broker to start", [&] { return has_served(); });
    if (queues_are_empty()) {
      break;
    }
    if (drains == most_drains) {
      throw std::runtime_error("drained queues have messages again after every restart");
    }
    start_consumers();
    await("the queues to drain", [&] { return queues_are_empty(); });
  }
  kill_broker();
  board_->draining = false;
  ++board_->round;
  History history = read_history(folder_ / "history");
  remove_all(folder_ / "last-history");
  rename(folder_ / "history", folder_ / "last-history");
  create_directory(folder_ / "history");
  return history;
}

std::filesystem::path Stage::keep_evidence() const {
  std::filesystem::path kept = folder_.path().string() + "-evidence";
  std::error_code still_changing;
  copy(folder_.path(), kept, std::filesystem::copy_options::recursive, still_changing);
  return kept;
}

}  // namespace weir::crash
