#include "tests/simulation/circuit.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::simulation {

bool Circuit::counts(const std::string& error_type) const {
  const auto& types = settings.error_types();
  return types.empty() || std::count(types.begin(), types.end(), error_type) != 0;
}

Time Circuit::timer() const {
  if (position == v1::Breaker::OPEN && !forced) {
    return moved.time + wire::from_proto(settings.trip_timeout());
  }
  return probe ? probe->ends : core::never;
}

void Circuit::succeed(std::uint64_t frame, Moment now) {
  if (is_probe(frame) && ++probes_passed >= settings.probes()) {
    move(v1::Breaker::CLOSED, now);
  } else if (frame > moved.number && !settings.has_window()) {
    failures.clear();
  }
}

void Circuit::fail(std::uint64_t frame, Moment now) {
  if (is_probe(frame)) {
    move(v1::Breaker::OPEN, now);
  } else if (closed() && !forced && frame > moved.number) {
    failures.push_back(now.time);
    failures.erase(failures.begin(),
                   failures.end() - static_cast<std::ptrdiff_t>(failures_that_count(now.time)));
    if (failures.size() >= settings.threshold()) {
      move(v1::Breaker::OPEN, now);
    }
  }
}

void Circuit::end_lease(std::uint64_t frame) {
  if (is_probe(frame)) {
    probe.reset();
  }
}

void Circuit::time_out(Moment now) {
  move(probe ? v1::Breaker::OPEN : v1::Breaker::HALF_OPEN, now);
}

void Circuit::force(std::optional<bool> open, Moment now) {
  forced = open.has_value();
  move(open.value_or(false) ? v1::Breaker::OPEN : v1::Breaker::CLOSED, now);
}

std::size_t Circuit::failures_that_count(Time now) const {
  return std::ranges::count_if(failures, [&](Time failure) {
    return !settings.has_window() || now - failure <= wire::from_proto(settings.window());
  });
}

void Circuit::move(v1::Breaker::Position next, Moment now) {
  trips += closed() && next == v1::Breaker::OPEN ? 1 : 0;
  position = next;
  moved = now;
  failures.clear();
  probe.reset();
  probes_passed = 0;
}

v1::Breaker Circuit::describe(const Now& now, std::size_t consumers) const {
  v1::Breaker breaker;
  *breaker.mutable_settings() = settings;
  breaker.set_state(position);
  breaker.set_forced(forced);
  if (position == v1::Breaker::OPEN && !forced) {
    *breaker.mutable_open_until() = wire::to_proto(now.wall + (timer() - now.time));
  }
  breaker.set_failures(failures_that_count(now.time));
  breaker.set_consumers(consumers);
  breaker.set_trips(trips);
  return breaker;
}

std::string news_of(const v1::Breaker& breaker) {
  return fmt::format("{}{} after {} trips, with {}", breaker.forced() ? "forced " : "",
                     v1::Breaker::Position_Name(breaker.state()), breaker.trips(),
                     breaker.settings().ShortDebugString());
}

std::string to_text(const v1::Breaker& breaker) {
  return fmt::format("{}, until {}.{}, {} failures, {} consumers", news_of(breaker),
                     breaker.open_until().seconds(), breaker.open_until().nanos(),
                     breaker.failures(), breaker.consumers());
}

}  // namespace weir::simulation
