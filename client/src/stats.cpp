#include "client/src/stats.h"

#include <absl/strings/ascii.h>

#include "client/src/durations.h"

namespace weir {

std::string_view to_string(BreakerState state) {
  switch (state) {
    case BreakerState::open:
      return "open";
    case BreakerState::half_open:
      return "half_open";
    default:
      return "closed";
  }
}

namespace detail {
namespace {

BreakerState state_of(v1::Breaker::Position state) {
  switch (state) {
    case v1::Breaker::OPEN:
      return BreakerState::open;
    case v1::Breaker::HALF_OPEN:
      return BreakerState::half_open;
    default:
      return BreakerState::closed;
  }
}

Meter meter_of(const v1::Meter& meter) {
  return {meter.total(), meter.per_second()};
}

Traffic traffic_of(const v1::Traffic& traffic) {
  return {meter_of(traffic.delivered()), meter_of(traffic.acked()), meter_of(traffic.failed())};
}

}  // namespace

v1::BreakerSettings to_proto(const BreakerSettings& settings) {
  v1::BreakerSettings proto;
  if (settings.threshold) {
    proto.set_threshold(*settings.threshold);
  }
  if (settings.window) {
    *proto.mutable_window() = to_proto(*settings.window);
  }
  proto.mutable_error_types()->Add(settings.error_types.begin(), settings.error_types.end());
  if (settings.trip_timeout) {
    *proto.mutable_trip_timeout() = to_proto(*settings.trip_timeout);
  }
  if (settings.probes) {
    proto.set_probes(*settings.probes);
  }
  if (settings.probe_timeout) {
    *proto.mutable_probe_timeout() = to_proto(*settings.probe_timeout);
  }
  proto.set_circuit(settings.circuit);
  return proto;
}

BreakerSettings from_proto(const v1::BreakerSettings& settings) {
  return {
      .threshold = present_if(settings.has_threshold(), settings.threshold()),
      .window = present_if(settings.has_window(), from_proto(settings.window())),
      .error_types = {settings.error_types().begin(), settings.error_types().end()},
      .trip_timeout = present_if(settings.has_trip_timeout(), from_proto(settings.trip_timeout())),
      .probes = present_if(settings.has_probes(), settings.probes()),
      .probe_timeout =
          present_if(settings.has_probe_timeout(), from_proto(settings.probe_timeout())),
      .circuit = settings.circuit()};
}

BreakerInfo from_proto(const v1::Breaker& breaker) {
  BreakerInfo info{
      .settings = from_proto(breaker.settings()),
      .state = state_of(breaker.state()),
      .forced = breaker.forced(),
      .open_until = present_if(breaker.has_open_until(), wire::from_proto(breaker.open_until())),
      .failures = breaker.failures(),
      .consumers = breaker.consumers(),
      .trips = breaker.trips()};
  for (const v1::Breaker::Transition& each : breaker.transitions()) {
    info.transitions.push_back(
        {state_of(each.state()), wire::from_proto(each.time()), each.cause()});
  }
  return info;
}

QueueStats from_proto(const v1::QueueStats& stats) {
  const v1::StuckMessage& stuck = stats.stuck();
  QueueStats info{
      .oldest_age = present_if(stats.has_oldest_age(), from_proto(stats.oldest_age())),
      .published = meter_of(stats.published()),
      .traffic = traffic_of(stats.traffic()),
      .dead_lettered = meter_of(stats.dead_lettered()),
      .expired = meter_of(stats.expired()),
      .dropped = meter_of(stats.dropped()),
      .duplicates = meter_of(stats.duplicates()),
      .held_groups = stats.held_groups(),
      .demand = stats.demand(),
      .stall =
          present_if(stats.has_stall(),
                     Stall{absl::AsciiStrToLower(v1::Stall::Cause_Name(stats.stall().reason())),
                           stats.stall().message()}),
      .stuck = present_if(stats.has_stuck(),
                          StuckMessage{stuck.id(),
                                       stuck.failures(),
                                       {stuck.last_error().type(), stuck.last_error().text()}})};
  for (const v1::Subscriber& each : stats.subscribers()) {
    info.subscribers.push_back(
        {.name = each.name(),
         .address = each.address(),
         .prefetch = each.prefetch(),
         .leased = each.leased(),
         .bytes = each.bytes(),
         .silent = each.silent(),
         .standby = each.standby(),
         .traffic = traffic_of(each.traffic()),
         .breaker = present_if(each.has_breaker(), from_proto(each.breaker()))});
  }
  return info;
}

}  // namespace detail
}  // namespace weir
