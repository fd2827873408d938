#include "tests/simulation/mix.h"

#include "broker/core/id_text.h"
#include "tests/simulation/routing.h"
#include "tests/simulation/selection.h"
#include "tests/simulation/world.h"

namespace weir::simulation {
namespace {

/// Protobuf writes a map in no fixed order, so each header is appended as a message of its own.
std::string encoded_header(const std::string& name, const std::string& value) {
  v1::Message message;
  (*message.mutable_headers())[name] = value;
  return message.SerializeAsString();
}

google::protobuf::Duration some_ticks(Random& random, std::initializer_list<int> choices) {
  return wire::to_proto(tick * random.one_of(choices));
}

template <typename Settings>
void add_dedup(Random& random, std::uint32_t percent, Settings& settings) {
  if (random.percent(percent)) {
    *settings.mutable_dedup_window() = some_ticks(random, {1, 10, 300});
  }
  if (random.percent(percent / 2)) {
    settings.set_dedup_by_content(random.percent(70));
  }
}

}  // namespace

std::string Mix::some_message(std::uint64_t label, Time wall) const {
  v1::Message message;
  message.set_correlation_id(fmt::format("m{}", label));
  message.mutable_body()->assign(random.one_of({0, 1, 10, 10, 40, 400}), static_cast<char>(label));
  message.set_routing_key(random.one_of({"x", "y", "x.y", "x.x.y", "y.x"}));
  if (random.percent(group)) {
    message.set_message_group(random.percent(15) ? message.correlation_id()
                                                 : fmt::format("g{}", random.below(group_names)));
  }
  if (random.percent(priority) && (message.message_group().empty() || random.percent(3))) {
    message.set_priority(random.one_of({1, 1, 5, 9}));
  }
  if (random.percent(delay * 2 / 3)) {
    *message.mutable_delay() = some_ticks(random, {0, 1, 1, 3, 20, 1000});
  }
  if (random.percent(delay / 3) && (!message.has_delay() || random.percent(5))) {
    // The broker may round it up to a millisecond.
    *message.mutable_due_time() = wire::to_proto(
        std::chrono::ceil<std::chrono::milliseconds>(wall) + tick * random.one_of({-5, 1, 4, 30}));
  }
  if (random.percent(ttl)) {
    *message.mutable_ttl() = some_ticks(random, {1, 3, 10, 60, 5000});
  }
  if (random.percent(dedup)) {
    message.set_dedup_id(fmt::format("d{}", random.below(dedup_ids)));
  }
  std::string encoded = message.SerializeAsString();
  encoded += encoded_header("colour", random.one_of({"red", "green", "grey"}));
  if (random.percent(60)) {
    encoded += encoded_header("weight", std::to_string(random.between(7, 12)));
  }
  if (random.percent(2)) {
    encoded += random.percent(50) ? "\xff" : encoded_header("", "no name");
  }
  return encoded;
}

void Mix::add_settings(v1::QueueSettings& settings, bool update) const {
  using Settings = v1::QueueSettings;
  const auto on = [&] { return !update || random.percent(50); };
  if (random.percent(delay / 3)) {
    *settings.mutable_delay() = some_ticks(random, {0, 1, 5});
  }
  if (random.percent(ttl / 2)) {
    *settings.mutable_ttl() = some_ticks(random, {0, 2, 10, 100});
  }
  if (random.percent(ttl / 2)) {
    settings.set_on_expiry(on() ? Settings::DROP : Settings::DEAD_LETTER);
  }
  if (random.percent(group / 2) && (!settings.has_ttl() || random.percent(10))) {
    settings.set_on_dead_letter(on() ? Settings::HOLD_GROUP : Settings::MOVE_ON);
  }
  if (random.percent(bound)) {
    settings.set_max_messages(random.one_of({0, 2, 4, 10}));
  }
  if (random.percent(drop_oldest)) {
    settings.set_when_full(on() ? Settings::DROP_OLDEST : Settings::REFUSE);
    settings.set_max_messages(random.one_of({0, 1, 5, 20}));
  }
  if (random.percent(single_active)) {
    settings.set_single_active(on());
  }
  if (random.percent(rate_limit)) {
    *settings.mutable_rate_limit() = some_rate(random);
  }
  add_dedup(random, dedup, settings);
}

void Mix::add_settings(v1::TopicSettings& settings) const {
  add_dedup(random, dedup, settings);
}

v1::BatchSettings Mix::some_batch() const {
  v1::BatchSettings settings;
  settings.set_size(random.one_of({1, 2, 3, 5, 20}));
  settings.set_bytes(random.one_of({1, 150, 900, 100'000, 100'000, 100'000}));
  *settings.mutable_wait() = some_ticks(random, {0, 1, 4, 40});
  settings.set_by_group(random.percent(by_group));
  return settings;
}

v1::Rate some_rate(Random& random) {
  v1::Rate rate;
  rate.set_count(random.one_of({0, 1, 2, 5, 5, 20}));
  *rate.mutable_period() = some_ticks(random, {1, 2, 5, 20});
  return rate;
}

v1::Filter some_selection(Random& random, const Queue& queue, Now now) {
  v1::Filter filter;
  if (random.percent(30)) {
    filter.set_state(random.pick(all_states));
  }
  if (random.percent(25)) {
    filter.add_where(random.pick(conditions()).first);
  }
  if (queue.copies.empty()) {
    return filter;
  }
  const Copy& sample = random.pick(queue.copies);
  if (random.percent(15)) {
    filter.set_id(std::string(core::IdText().of(sample.publication->id)));
  }
  if (random.percent(15) && sample.is_dead_letter()) {
    filter.set_reason(sample.history.cause);
  }
  if (random.percent(15)) {
    filter.set_source(sample.history.source);
  }
  if (random.percent(15)) {
    filter.set_error_type(sample.history.error_type());
  }
  if (random.percent(15)) {
    filter.set_message_group(sample.publication->message->message_group());
  }
  // Between ticks, so that the drift of the wall clock does not matter.
  if (random.percent(10)) {
    *filter.mutable_since() = wire::to_proto(now.to_wall(sample.arrived) - (tick / 2));
  }
  if (random.percent(10)) {
    *filter.mutable_before() = wire::to_proto(now.to_wall(sample.arrived) + (tick / 2));
  }
  return filter;
}

}  // namespace weir::simulation
