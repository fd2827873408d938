#pragma once

#include <cstdint>

#include "broker/core/queue.h"
#include "proto/wire/message.h"

/// Whether a queue takes a message, and where it then stands.
namespace weir::core {

/// What is about to be added to a queue. Negative if more is about to go.
struct Amount {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;

  Amount& operator+=(const Amount& other) {
    messages += other.messages;
    bytes += other.bytes;
    return *this;
  }
};

struct Placement {
  std::uint32_t priority = 0;
  /// Zero if it is ready at once.
  Time due;
  Time expires = never;
  GroupId group = GroupId::none;
};

/// Refuses a message that the queue can never take as it is set up, or has no room for on top of
/// what is `coming` and what its transaction's `own` other parts add. One that takes the place of
/// what its transaction acks always has room.
[[nodiscard]] Result<> check_admission(const Queue& queue, const wire::MessageView& message,
                                       std::uint64_t size, Amount coming, Amount own = {});
/// The part of that which a queue that drops its oldest does without.
[[nodiscard]] Result<> check_bounds(const Queue& queue, std::uint64_t size, Amount coming,
                                    Amount own = {});
/// Refuses settings under which the queue would have refused a message that it has.
[[nodiscard]] Result<> check_suits_messages(const Queue& queue, const v1::QueueSettings& settings);
/// Refuses what must go in all at once, if even an empty queue would have no room for it.
[[nodiscard]] Result<> check_fits_at_all(const Queue& queue, Amount whole);

/// Whether transient queues may take `growth` bytes on top of those that are `gathered` for them.
[[nodiscard]] inline bool has_transient_room(const Context& context, std::size_t gathered,
                                             std::int64_t growth) {
  // The first message always fits, or one larger than the budget would be retried for ever.
  const std::size_t held = context.transient.bytes() + gathered;
  return held == 0 || held + growth <= context.budgets.transient_bytes;
}
[[nodiscard]] tl::unexpected<v1::Error> transient_full();
/// Whether the disk takes more, when `waiting` bytes besides those of chunks await their commit.
[[nodiscard]] Result<> check_disk(const Context& context, std::size_t waiting, bool acking);

/// A message that is redriven has no `delay`.
[[nodiscard]] Placement placement_in(const Queue& queue, const wire::MessageView& message,
                                     const Now& now, bool delay = true);
/// When a message with no TTL of its own expires, if it is ready at `start`.
[[nodiscard]] Time expiry_in(const Queue& queue, Time start);

}  // namespace weir::core
