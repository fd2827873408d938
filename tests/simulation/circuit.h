#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/state.h"

namespace weir::simulation {

/// The model of one breaker. A delivery is known by the number of its frame.
struct Circuit {
  struct Moment {
    Time time;
    /// Above the number of every frame so far, and below that of every later one.
    std::uint64_t number = 0;
  };
  struct Probe {
    std::uint64_t frame = 0;
    Time ends;
  };

  [[nodiscard]] bool closed() const { return position == v1::Breaker::CLOSED; }
  [[nodiscard]] bool wants_probe() const { return position == v1::Breaker::HALF_OPEN && !probe; }
  [[nodiscard]] bool counts(const std::string& error_type) const;
  /// When it moves if nothing else happens.
  [[nodiscard]] Time timer() const;

  void succeed(std::uint64_t frame, Moment now);
  void fail(std::uint64_t frame, Moment now);
  void end_lease(std::uint64_t frame);
  void time_out(Moment now);
  void force(std::optional<bool> open, Moment now);

  /// What the broker should say of it.
  [[nodiscard]] v1::Breaker describe(const Now& now, std::size_t consumers) const;

  v1::BreakerSettings settings;
  v1::Breaker::Position position = v1::Breaker::CLOSED;
  bool forced = false;
  /// Its latest move. The results of earlier frames are late.
  Moment moved;
  std::vector<Time> failures;
  std::optional<Probe> probe;
  std::uint32_t probes_passed = 0;
  std::uint64_t trips = 0;
  /// Set while nobody uses it.
  Time forgotten = core::never;

 private:
  [[nodiscard]] bool is_probe(std::uint64_t frame) const { return probe && probe->frame == frame; }
  [[nodiscard]] std::size_t failures_that_count(Time now) const;
  void move(v1::Breaker::Position next, Moment now);
};

/// The part that subscribers are told of when it changes.
[[nodiscard]] std::string news_of(const v1::Breaker& breaker);
/// All but its transitions.
[[nodiscard]] std::string to_text(const v1::Breaker& breaker);

}  // namespace weir::simulation
