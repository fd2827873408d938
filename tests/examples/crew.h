#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <string>
#include <vector>

#include "tests/support/broker.h"
#include "tests/support/eventually.h"
#include "weir/client.h"

namespace weir::test {

/// An example's programs and their broker. Its members count from 0, and the broker is the last.
class Crew {
 public:
  explicit Crew(std::vector<std::string> commands)
      : commands_(std::move(commands)), programs_(commands_.size()) {}

  void start() {
    for (std::size_t member = 0; member < programs_.size(); ++member) {
      start(member);
    }
  }

  Client& client() { return client_; }

  Process& process(std::size_t member) {
    return member < programs_.size() ? *programs_[member] : broker_.process();
  }

  void kill_and_restart(std::size_t member) {
    process(member).signal(SIGKILL);
    const Finished finished = process(member).wait();
    REQUIRE_MESSAGE(finished.status == 128 + SIGKILL, finished.out, finished.err);
    said_ += finished.out;
    member < programs_.size() ? start(member) : broker_.start();
  }

  /// Each member `times` times, in random order.
  std::vector<std::size_t> victims(std::size_t times, std::mt19937& random) const {
    std::vector<std::size_t> members(times * (programs_.size() + 1));
    for (std::size_t turn = 0; turn < members.size(); ++turn) {
      members[turn] = turn % (programs_.size() + 1);
    }
    std::ranges::shuffle(members, random);
    return members;
  }

  /// All that its programs have printed, in this life and earlier ones.
  [[nodiscard]] std::string said() const {
    std::string all = said_;
    for (const std::optional<Process>& program : programs_) {
      all += program->out();
    }
    return all;
  }

  /// Zero if the queue is yet to be created.
  std::uint64_t size_of(std::string_view queue) {
    const Result<QueueInfo> info = client_.get_queue(queue);
    REQUIRE((info || info.error().code == Code::not_found));
    return info ? info->ready + info->leased + info->retrying + info->delayed : 0;
  }

  void await_subscribers(std::string_view queue, std::uint32_t count) {
    REQUIRE(eventually([&] {
      const Result<QueueInfo> info = client_.get_queue(queue);
      return info && info->subscribers == count;
    }));
  }

  std::vector<Delivery> ready_in(std::string_view queue) {
    std::vector<Delivery> messages;
    PeekOptions options{.page_size = 1000};
    do {
      const Result<PeekPage> page = client_.peek(queue, options);
      REQUIRE(page);
      messages.insert(messages.end(), page->messages.begin(), page->messages.end());
      options.page_token = page->next_page_token;
    } while (!options.page_token.empty());
    return messages;
  }

  /// Empty if there is no such key.
  std::string value_of(std::string_view bucket, std::string_view key) {
    const auto entry = client_.bucket(bucket).get(key);
    REQUIRE(entry);
    return entry->value_or(Entry()).value;
  }

 private:
  void start(std::size_t member) {
    programs_[member].emplace(broker_.aimed("exec " + commands_[member]));
  }

  Broker broker_;
  Client client_{{.servers = {broker_.address()}, .timeout = patience}};
  std::vector<std::string> commands_;
  std::vector<std::optional<Process>> programs_;
  std::string said_;
};

}  // namespace weir::test
