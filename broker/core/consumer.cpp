#include "broker/core/consumer.h"

#include <algorithm>

#include "broker/core/settings.h"

namespace weir::core {
namespace {

/// Checks the fields that both kinds of consumer have, and adds them to `terms`.
template <typename Request>
Result<Terms> with_shared_terms(const Request& request, Terms terms, Checks checks) {
  constexpr std::size_t max_id_bytes = 64;
  if (request.has_lease()) {
    terms.lease = checks.duration("lease", request.lease(), lease_range);
  }
  terms.subscriber_id = checks.text("subscriber_id", request.subscriber_id(), max_id_bytes);
  if (request.has_breaker()) {
    terms.own_breaker = checks.take(complete(request.breaker()));
  }
  return checks.give(std::move(terms));
}

BatchTerms batch_terms(const v1::BatchSettings& given, Checks& checks) {
  BatchTerms terms{.by_group = given.by_group()};
  if (given.has_size()) {
    terms.size = checks.number("the batch's size", given.size(), 1, wire::max_frame_items);
  }
  if (given.has_bytes()) {
    terms.bytes = checks.number("the batch's bytes", given.bytes(), 1, wire::largest_message_bytes);
  }
  if (given.has_wait()) {
    terms.wait = checks.duration("the batch's wait", given.wait(), {{}, std::chrono::days(30)});
  }
  return terms;
}

}  // namespace

Result<> check_prefetch(std::uint32_t prefetch) {
  return check_number(v1::INVALID_REQUEST, "prefetch", prefetch, 0, wire::max_prefetch)
      .map([](std::uint64_t) {});
}

std::optional<v1::BreakerSettings> breaker_for(const Terms& terms,
                                               const v1::QueueSettings& settings) {
  const auto& own = terms.own_breaker;
  const bool names_queues_circuit =
      own && only_names_circuit(*own) && own->circuit() == settings.breaker().circuit();
  return settings.has_breaker() && (!own || names_queues_circuit) ? settings.breaker() : own;
}

Result<Terms> terms_of(const Subscribe& command) {
  constexpr std::size_t max_name_bytes = 256;
  const v1::SubscribeStart& start = command.start;
  Checks checks(v1::INVALID_REQUEST);
  Terms terms{.address = command.address};
  terms.prefetch = command.prefetch.value_or(terms.prefetch);
  checks.require(check_prefetch(terms.prefetch));
  if (start.has_prefetch_bytes()) {
    terms.prefetch_bytes =
        checks.number("prefetch_bytes", start.prefetch_bytes(), 1, 256 * wire::mib);
  }
  if (start.has_handler_timeout()) {
    terms.handler_timeout =
        checks.duration("handler_timeout", start.handler_timeout(), handler_timeout_range);
  }
  if (start.has_batch()) {
    terms.batch = batch_terms(start.batch(), checks);
  }
  terms.follows_demand = start.follow_demand();
  terms.name = checks.text("name", start.name(), max_name_bytes);
  return with_shared_terms(start, std::move(terms), std::move(checks));
}

Result<Terms> terms_of(const v1::ReceiveRequest& request, Time now) {
  constexpr Duration default_wait = std::chrono::seconds(10);
  constexpr DurationRange wait_range{{}, std::chrono::hours(1)};
  Checks checks(v1::INVALID_REQUEST);
  Terms terms;
  if (request.has_max_messages()) {
    terms.prefetch =
        checks.number("max_messages", request.max_messages(), 1, wire::max_frame_items);
  }
  terms.wait_until = now + (request.has_wait() ? checks.duration("wait", request.wait(), wait_range)
                                               : default_wait);
  return with_shared_terms(request, std::move(terms), std::move(checks));
}

void Consumer::note_pace(Time now) {
  constexpr Duration moment = std::chrono::milliseconds(20);
  constexpr std::int64_t most = 256;
  const std::int64_t done = held_when_served;
  const std::int64_t pace = done * moment / std::max(now - served, Duration(1));
  mouthful =
      static_cast<std::uint32_t>(std::max<std::int64_t>(1, std::min({pace, 4 * done, most})));
}

}  // namespace weir::core
