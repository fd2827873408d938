#include "tests/core/rig.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "broker/core/id_text.h"

namespace weir::test {
namespace {

std::vector<core::Accepted> all_accepted(const core::Reply& reply) {
  std::vector<core::Accepted> all;
  for (const auto& [count, first, duplicate] : std::get<core::Published>(reply).runs) {
    if (!first) {
      FAIL(first.error().message());
    }
    for (std::uint32_t i = 0; i < count; ++i) {
      all.push_back({*first + i, duplicate});
    }
  }
  return all;
}

std::optional<v1::Producer> producer_from(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(proto<v1::Producer>(text));
}

}  // namespace

std::string Got::id_text() const {
  return std::string(core::IdText().of(id));
}

Strings bodies(const std::vector<Got>& got) {
  Strings all;
  for (const Got& each : got) {
    all.push_back(each.message.body());
  }
  return all;
}

Strings numbers(int first, int last) {
  Strings all;
  for (int number = first; number <= last; ++number) {
    all.push_back(std::to_string(number));
  }
  return all;
}

Strings with(const std::string& fields, const Strings& bodies) {
  Strings all;
  for (const std::string& body : bodies) {
    all.push_back(fmt::format("body: '{}' {}", body, fields));
  }
  return all;
}

void unpack(const core::Delivered& delivered, std::vector<Got>& into) {
  for (const core::Delivery& delivery : delivered.deliveries) {
    Got& got = into.emplace_back();
    REQUIRE(got.message.ParseFromString(std::string(delivery.chunk->message(delivery.slot))));
    got.id = delivery.chunk->id(delivery.slot);
    got.receipt = core::EncodedReceipt(delivery.receipt).bytes();
    got.history = delivery.history ? *delivery.history : stored::History();
    if (!delivered.sightings.empty()) {
      got.sighting = delivered.sightings.at(&delivery - delivered.deliveries.data());
    }
  }
}

Strings grouped(const Strings& bodies) {
  Strings all;
  for (const std::string& body : bodies) {
    all.push_back(fmt::format("body: '{}' message_group: '{}'", body, body.front()));
  }
  return all;
}

Rig::Rig(const core::Budgets& budgets) : budgets_(budgets) {
  restart();
}

CallerId Rig::send(const core::Command& command) {
  const CallerId caller{++last_caller_};
  send(caller, command);
  return caller;
}

void Rig::send(CallerId caller, const core::Command& command) {
  core_->apply(caller, command, now());
  run();
}

std::vector<core::Reply> Rig::replies(CallerId caller) {
  auto found = replies_.extract(caller);
  return found.empty() ? std::vector<core::Reply>() : std::move(found.mapped());
}

core::Reply Rig::call(const core::Command& command) {
  auto all = replies(send(command));
  REQUIRE(all.size() == 1);
  return std::move(all.front());
}

v1::Error Rig::error_of(const core::Command& command) {
  const core::Reply reply = call(command);
  return std::holds_alternative<v1::Error>(reply) ? std::get<v1::Error>(reply) : v1::Error();
}

void Rig::pass(core::Duration time) {
  const core::Time end = now_ + time;
  // The core gets only the timers that it asked for.
  while (next_timer_ <= end) {
    now_ = next_timer_;
    run();
  }
  now_ = end;
}

void Rig::restart(core::Duration then, std::optional<std::size_t> commits_after) {
  now_ += std::exchange(wall_step_, {});
  storage::Range everything = core::Core::range_to_load();
  everything.page_bytes = SIZE_MAX;
  core_ = std::make_unique<core::Core>(budgets_, ++epoch_, read({.range = everything}).page, now());
  held_reads_.clear();
  last_commit_ = commits_after ? commits_ + *commits_after : SIZE_MAX;
  run();
  pass(then);
}

void Rig::hold_disk(bool held) {
  last_commit_ = held ? commits_ : SIZE_MAX;
  run();
}

void Rig::hold_reads(bool held) {
  reads_held_ = held;
  finish_reads();
}

void Rig::finish_reads() {
  for (const core::ReadRequest& request : std::exchange(held_reads_, {})) {
    core_->finish_read(request.id, read(request.read));
  }
  run();
}

void Rig::run() {
  // Rounds with no commit and no read.
  int idle_rounds = 0;
  for (bool busy = true; busy;) {
    core::Effects effects = core_->advance(now());
    peak_reference_bytes_ = std::max(peak_reference_bytes_, core_->usage().reference_bytes);
    next_timer_ = effects.next_timer;
    log_.insert(log_.end(), effects.log.begin(), effects.log.end());
    for (core::Answer& answer : effects.answers) {
      replies_[answer.caller].push_back(std::move(answer.reply));
    }
    for (const core::ReadRequest& request : effects.reads) {
      if (reads_held_) {
        held_reads_.push_back(request);
      } else {
        core_->finish_read(request.id, read(request.read));
      }
    }
    const auto batch = disk_is_held() ? std::nullopt : core_->take_batch();
    if (batch) {
      for (const auto& [table, key, value] : batch->writes) {
        auto& records = tables_.at(static_cast<std::size_t>(table));
        records.erase(key);
        if (value) {
          records.emplace(key, *value);
        }
      }
      ++commits_;
      core_->committed();
    }
    idle_rounds = batch || !effects.reads.empty() ? 0 : idle_rounds + 1;
    if (idle_rounds > 10'000) {
      FAIL("the core spins");
    }
    busy = idle_rounds == 0 || next_timer_ <= now_;
  }
}

storage::ReadResult Rig::read(const storage::Read& read) {
  ++reads_;
  storage::ReadResult result;
  for (const auto& [table, key] : read.keys) {
    const auto& records = tables_.at(static_cast<std::size_t>(table));
    result.values.push_back(records.contains(key) ? std::optional(records.at(key)) : std::nullopt);
  }
  if (read.range) {
    std::size_t bytes = 0;
    for (auto next = tables_[0].lower_bound(read.range->from);
         next != tables_[0].end() && next->first < read.range->to && !result.more; ++next) {
      result.page.push_back({next->first, next->second});
      bytes += next->first.size() + next->second.size();
      result.more = bytes >= read.range->page_bytes;
    }
  }
  return result;
}

std::size_t Rig::stored_payload_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [key, value] : tables_[1]) {
    bytes += value.size();
  }
  return bytes;
}

v1::Error Rig::create_queue(const std::string& name, const std::string& settings) {
  return error_of(
      proto<v1::CreateQueueRequest>(fmt::format("name: '{}' settings {{ {} }}", name, settings)));
}

v1::Error Rig::create_topic(const std::string& name, const std::string& settings) {
  return error_of(
      proto<v1::CreateTopicRequest>(fmt::format("name: '{}' settings {{ {} }}", name, settings)));
}

v1::Error Rig::bind(const std::string& topic, const std::string& binding) {
  return error_of(
      proto<v1::BindRequest>(fmt::format("topic: '{}' binding {{ {} }}", topic, binding)));
}

v1::Error Rig::delete_queue(const std::string& name) {
  return error_of(proto<v1::DeleteQueueRequest>(fmt::format("name: '{}'", name)));
}

v1::Queue Rig::queue(const std::string& name) {
  return ask<v1::Queue, v1::GetQueueRequest>(fmt::format("name: '{}'", name));
}

v1::Error Rig::update(const std::string& queue, const std::string& settings) {
  return error_of(
      proto<v1::UpdateQueueRequest>(fmt::format("name: '{}' settings {{ {} }}", queue, settings)));
}

v1::Job Rig::purge(const std::string& queue, const std::string& request) {
  return ask<v1::Job, v1::PurgeRequest>(fmt::format("queue: '{}' {}", queue, request));
}

v1::Job Rig::redrive(const std::string& queue, const std::string& request) {
  const auto started =
      ask<v1::Job, v1::RedriveRequest>(fmt::format("queue: '{}' {}", queue, request));
  return started.id().empty() ? started : job(started.id());
}

v1::Job Rig::job(const std::string& id) {
  return ask<v1::Job, v1::GetJobRequest>(fmt::format("id: '{}'", id));
}

CallerId Rig::start_publish(const std::string& destination,
                            const std::vector<v1::Message>& messages, const std::string& producer) {
  Strings encoded;
  for (const v1::Message& message : messages) {
    encoded.push_back(message.SerializeAsString());
  }
  return send(
      core::Publish{destination, {encoded.begin(), encoded.end()}, producer_from(producer)});
}

std::vector<core::Accepted> Rig::put(const std::string& destination, const Strings& messages) {
  std::vector<v1::Message> parsed;
  std::ranges::transform(messages, std::back_inserter(parsed), proto<v1::Message>);
  return all_accepted(replies(start_publish(destination, parsed)).at(0));
}

CallerId Rig::start_transaction(const std::vector<Got>& acks, const Publications& publications,
                                const std::string& producer) {
  core::Transact command{.producer = producer_from(producer)};
  std::deque<std::string> encoded;
  for (const Got& delivery : acks) {
    command.acks.emplace_back(delivery.receipt);
  }
  for (const auto& [destination, message] : publications) {
    command.publications.push_back(
        {destination, encoded.emplace_back(proto<v1::Message>(message).SerializeAsString())});
  }
  return send(command);
}

core::Result<std::vector<core::Accepted>> Rig::transact(const std::vector<Got>& acks,
                                                        const Publications& publications,
                                                        const std::string& producer) {
  const core::Reply reply = replies(start_transaction(acks, publications, producer)).at(0);
  if (const auto* error = std::get_if<v1::Error>(&reply)) {
    return tl::unexpected(*error);
  }
  return all_accepted(reply);
}

Rig::Results Rig::results(CallerId caller) {
  Results all;
  for (const core::Reply& reply : replies(caller)) {
    for (const auto& [count, first, duplicate] : std::get<core::Published>(reply).runs) {
      for (std::uint32_t i = 0; i < count; ++i) {
        all.push_back(first ? *first + i : first);
      }
    }
  }
  return all;
}

Rig::Results Rig::publish(const std::string& destination, const Strings& bodies,
                          const std::string& producer) {
  std::vector<v1::Message> messages;
  for (const std::string& body : bodies) {
    messages.emplace_back().set_body(body);
  }
  return results(start_publish(destination, messages, producer));
}

v1::Reason Rig::publish_message(const std::string& destination, const std::string& message) {
  const auto result = results(start_publish(destination, {proto<v1::Message>(message)})).at(0);
  return result ? accepted : result.error().reason();
}

CallerId Rig::subscribe(const std::string& source, std::uint32_t prefetch,
                        const std::string& start) {
  return send(core::Subscribe{
      proto<v1::SubscribeStart>(fmt::format("source: '{}' {}", source, start)), prefetch});
}

CallerId Rig::start_receive(const std::string& queue, const std::string& request) {
  return send(proto<v1::ReceiveRequest>(fmt::format("queue: '{}' {}", queue, request)));
}

std::vector<Got> Rig::got(CallerId caller) {
  std::vector<Got> all;
  for (const core::Reply& reply : replies(caller)) {
    REQUIRE(!std::holds_alternative<v1::Error>(reply));
    if (const auto* delivered = std::get_if<core::Delivered>(&reply)) {
      unpack(*delivered, all);
    }
  }
  return all;
}

std::vector<Got> Rig::take(const std::string& queue, std::uint32_t most) {
  std::vector<Got> all;
  for (std::size_t before = SIZE_MAX; all.size() != before && all.size() < most;) {
    before = all.size();
    const auto some =
        got(start_receive(queue, fmt::format("wait {{}} max_messages: {}", most - before)));
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

v1::Reason Rig::settle(const Got& delivery, v1::Action action, const std::string& details) {
  const auto parsed = std::make_shared<v1::Settlement>(proto<v1::Settlement>(details));
  const auto settled =
      std::get<core::Settled>(call(core::Settle{{{delivery.receipt, action, parsed}}}));
  return settled.refusals.empty() ? accepted : settled.refusals.front().error.reason();
}

void Rig::settle_all(const std::vector<Got>& deliveries, v1::Action action,
                     const std::string& details) {
  const auto parsed = std::make_shared<v1::Settlement>(proto<v1::Settlement>(details));
  core::Settle command;
  for (const Got& delivery : deliveries) {
    command.settlements.push_back({delivery.receipt, action, parsed});
  }
  REQUIRE(std::get<core::Settled>(call(command)).refusals.empty());
}

Strings Rig::drain(const std::string& queue) {
  Strings all;
  for (auto some = take(queue); !some.empty(); some = take(queue)) {
    std::ranges::copy(bodies(some), std::back_inserter(all));
    settle_all(some, v1::ACK);
  }
  return all;
}

v1::Reason Rig::reclaim(CallerId subscriber, const Got& delivery) {
  send(subscriber, core::Settle{{{delivery.receipt, v1::RECLAIM}}});
  const auto& all = replies_.at(subscriber);
  const auto last = std::find_if(all.rbegin(), all.rend(), [](const core::Reply& reply) {
    return std::holds_alternative<core::Settled>(reply);
  });
  REQUIRE(last != all.rend());
  const auto& refusals = std::get<core::Settled>(*last).refusals;
  return refusals.empty() ? accepted : refusals.front().error.reason();
}

v1::Reason Rig::dead_letter(const std::string& queue, core::MessageId id) {
  return error_of(proto<v1::DeadLetterMessageRequest>(
                      fmt::format("queue: '{}' id: '{}'", queue, core::IdText().of(id))))
      .reason();
}

v1::Breaker Rig::circuit(const std::string& name) {
  return ask<v1::Breaker, v1::GetCircuitRequest>(fmt::format("name: '{}'", name));
}

v1::Reason Rig::force(const std::string& circuit, const std::string& how) {
  return error_of(proto<v1::ForceCircuitRequest>(fmt::format("name: '{}' force: {}", circuit, how)))
      .reason();
}

std::vector<Got> Rig::peek(const std::string& queue, v1::State state, std::uint32_t page_size) {
  v1::PeekRequest request;
  request.set_queue(queue);
  request.mutable_filter()->set_state(state);
  request.set_page_size(page_size);
  return peek_pages(request);
}

std::vector<Got> Rig::find(const std::string& queue, const std::string& filter) {
  return peek_pages(
      proto<v1::PeekRequest>(fmt::format("queue: '{}' filter {{ {} }}", queue, filter)));
}

std::vector<Got> Rig::peek_pages(v1::PeekRequest request) {
  std::vector<Got> all;
  do {
    const auto page = std::get<core::Delivered>(call(request));
    unpack(page, all);
    request.set_page_token(page.next_page_token);
  } while (!request.page_token().empty());
  return all;
}

}  // namespace weir::test
