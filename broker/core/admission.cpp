#include "broker/core/admission.h"

#include <algorithm>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core {
namespace {

bool is_beyond(std::uint64_t held, std::int64_t coming, std::uint64_t limit) {
  return limit != 0 && std::cmp_greater(static_cast<std::int64_t>(held) + coming, limit);
}

Result<> check_features(const Queue& queue, const wire::MessageView& message) {
  const v1::QueueSettings& settings = queue.settings();
  const bool grouped = !message.message_group.empty();
  if ((grouped || message.priority != 0) &&
      settings.when_full() == v1::QueueSettings::DROP_OLDEST) {
    return refuse(v1::FEATURES_CONFLICT,
                  "queue {} has when_full = drop_oldest, which would {}; leave out the {}, or use "
                  "another queue",
                  wire::quote(queue.name()),
                  grouped ? "tear gaps in a group" : "drop the highest priority first",
                  grouped ? "message_group" : "priority");
  }
  if (grouped && message.ttl && settings.on_dead_letter() == v1::QueueSettings::HOLD_GROUP) {
    return refuse(v1::FEATURES_CONFLICT,
                  "queue {} has on_dead_letter = hold_group, and expiry would tear gaps in a "
                  "group; leave out the ttl",
                  wire::quote(queue.name()));
  }
  return {};
}

}  // namespace

Result<> check_admission(const Queue& queue, const wire::MessageView& message, std::uint64_t size,
                         Amount coming, Amount own) {
  const v1::QueueSettings& settings = queue.settings();
  const auto too_large = [&](std::string_view setting, std::uint64_t limit) {
    return refuse(v1::MESSAGE_TOO_LARGE,
                  "the message is {} bytes, and {} of queue {} is {}; send less, or use a queue "
                  "that allows more",
                  size, setting, wire::quote(queue.name()), limit);
  };
  if (size > settings.max_message_bytes()) {
    return too_large("max_message_bytes", settings.max_message_bytes());
  }
  if (is_beyond(size, 0, settings.max_bytes())) {
    return too_large("max_bytes", settings.max_bytes());
  }
  if (Result<> fitting = check_features(queue, message);
      !fitting || settings.when_full() == v1::QueueSettings::DROP_OLDEST) {
    return fitting;
  }
  return check_bounds(queue, size, coming, own);
}

Result<> check_bounds(const Queue& queue, std::uint64_t size, Amount coming, Amount own) {
  const v1::QueueSettings& settings = queue.settings();
  const auto full = [&](std::string_view setting, std::uint64_t limit) {
    return refuse(v1::QUEUE_FULL,
                  "queue {} is at its {} of {}; it has room again once it is consumed from",
                  wire::quote(queue.name()), setting, limit);
  };
  coming += own += {1, static_cast<std::int64_t>(size)};
  if (own.bytes > 0 && is_beyond(queue.backlog().bytes(), coming.bytes, settings.max_bytes())) {
    return full("max_bytes", settings.max_bytes());
  }
  if (own.messages > 0 &&
      is_beyond(queue.backlog().messages(), coming.messages, settings.max_messages())) {
    return full("max_messages", settings.max_messages());
  }
  return {};
}

Result<> check_suits_messages(const Queue& queue, const v1::QueueSettings& settings) {
  const auto conflict = [&](std::uint64_t count, std::string_view with, std::string_view setting) {
    return refuse(v1::FEATURES_CONFLICT,
                  "queue {} has messages with {} ({} of them), which {} does not allow; consume or "
                  "purge those first",
                  wire::quote(queue.name()), with, count, setting);
  };
  const Backlog& backlog = queue.backlog();
  if (settings.when_full() == v1::QueueSettings::DROP_OLDEST && backlog.ordered() != 0) {
    return conflict(backlog.ordered(), "a group or a priority", "when_full = drop_oldest");
  }
  if (settings.on_dead_letter() == v1::QueueSettings::HOLD_GROUP &&
      backlog.expiring_in_groups() != 0) {
    return conflict(backlog.expiring_in_groups(), "both a group and a TTL",
                    "on_dead_letter = hold_group");
  }
  return {};
}

Result<> check_fits_at_all(const Queue& queue, Amount whole) {
  const v1::QueueSettings& settings = queue.settings();
  if (settings.when_full() == v1::QueueSettings::REFUSE &&
      (is_beyond(0, whole.messages, settings.max_messages()) ||
       is_beyond(0, whole.bytes, settings.max_bytes()))) {
    return refuse(v1::FRAME_TOO_LARGE,
                  "the transaction has more for queue {} than its max_messages or max_bytes; split "
                  "it, or raise those",
                  wire::quote(queue.name()));
  }
  return {};
}

tl::unexpected<v1::Error> transient_full() {
  return refuse(v1::TRANSIENT_FULL,
                "transient queues and buckets have used up their memory; consume or erase from "
                "them, or use a persistent one");
}

Result<> check_disk(const Context& context, std::size_t waiting, bool acking) {
  // Consumers must be able to work a backlog off.
  if (context.space_low && !acking) {
    return refuse(v1::DISK_LOW, "the broker's disk is nearly full; consume messages or free space");
  }
  if (context.chunks.uncommitted_bytes() + waiting > context.budgets.uncommitted_bytes) {
    return refuse(v1::DISK_BUSY, "the broker's disk is far behind its publishers; try again soon");
  }
  return {};
}

Placement placement_in(const Queue& queue, const wire::MessageView& message, const Now& now,
                       bool delay) {
  Placement placement;
  Time ready = now.time;
  if (delay && !message.due_time) {
    ready += message.delay.value_or(wire::from_proto(queue.settings().delay()));
  } else if (delay && *message.due_time > now.wall) {
    // Rounded, so that messages whose times were each read from a clock still share references.
    ready = now.from_wall(std::chrono::ceil<std::chrono::milliseconds>(*message.due_time));
  }
  placement.due = ready > now.time ? ready : Time();
  placement.expires = std::min(expiry_in(queue, ready), message.ttl ? ready + *message.ttl : never);
  // A listener drops its oldest, and may not refuse.
  if (!queue.temporary()) {
    placement.priority = message.priority;
    placement.group = group_named(message.message_group);
  }
  return placement;
}

Time expiry_in(const Queue& queue, Time start) {
  const Duration ttl = wire::from_proto(queue.settings().ttl());
  return ttl == Duration(0) ? never : start + ttl;
}

}  // namespace weir::core
