#pragma once

#include "program.h"

/// What the programs of the claims pipeline agree on:
///
///     feeder -> submitted -> verifier -> verified -> approver -> decided
namespace claims {

inline constexpr const char* submitted = "claims.submitted";
inline constexpr const char* verified = "claims.verified";
inline constexpr const char* decided = "claims.decided";

/// Each program creates the queues, so any may start first.
inline weir::Client connect() {
  // A full queue makes the stage before it wait, so the slowest stage sets the pace.
  constexpr unsigned backlog = 4000;
  weir::Client client = program::connect();
  program::must(client.create_queue(
      submitted, {.max_messages = backlog, .dedup_window = std::chrono::hours(24)}));
  program::must(client.create_queue(verified, {.max_messages = backlog}));
  program::must(client.create_queue(decided));
  return client;
}

}  // namespace claims
