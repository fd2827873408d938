#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/soundness.h"
#include "broker/core/types.h"
#include "storage/batch.h"

/// The keys of a namespace's records. Numbers are big-endian, so keys sort as they do.
namespace weir::core::keys {

/// A key's first byte.
enum class Kind : char {
  // All of these are read at start-up, in this order.
  timeline = 1,
  counters,
  queue,
  topic,
  binding,
  backlog,
  group,
  job,
  originals,
  producer,
  evictions,
  circuit,
  schedule,
  bucket,
  // These are read when needed.
  reference = 64,
  holders,
  expiry,
  original,
  in_bucket,
};

/// A bucket's records come in this order.
enum class BucketPart : char { entry, value, expiry };

struct SpotInBucket {
  BucketId bucket{};
  BucketPart part{};
  std::string_view rest;
};

/// When a reference has a message that expires.
struct Expiry {
  Time time = never;
  LaneKind lane{};
  Place place;

  friend auto operator<=>(const Expiry&, const Expiry&) = default;
};

[[nodiscard]] storage::Range read_at_start();
[[nodiscard]] Kind kind_of(std::string_view key);

[[nodiscard]] std::string timeline();
[[nodiscard]] std::string counters();
[[nodiscard]] std::string queue(std::string_view name);
[[nodiscard]] std::string topic(std::string_view name);
[[nodiscard]] std::string binding(std::uint64_t id);
[[nodiscard]] std::string backlog(QueueId queue);
[[nodiscard]] std::string group(QueueId queue, GroupId group);
[[nodiscard]] std::string job(std::string_view id);
[[nodiscard]] std::string originals();
[[nodiscard]] std::string producer(std::string_view destination, std::string_view id);
[[nodiscard]] std::string evictions();
[[nodiscard]] std::string circuit(std::string_view name);
[[nodiscard]] std::string reference(QueueId queue, LaneKind lane, Place place);
[[nodiscard]] Place place_of_reference(std::string_view key);
[[nodiscard]] QueueId queue_of_reference(std::string_view key);
[[nodiscard]] LaneKind lane_of_reference(std::string_view key);
[[nodiscard]] std::string holders(ChunkId chunk);
[[nodiscard]] std::string expiry(QueueId queue, const Expiry& expiry);
[[nodiscard]] Expiry expiry_of(std::string_view key);
/// `identity` is a dedup id, or else the hash of a body.
[[nodiscard]] std::string original(std::uint64_t destination, bool by_content,
                                   std::string_view identity);
[[nodiscard]] storage::Range all_originals();
[[nodiscard]] std::string schedule(std::string_view name);
[[nodiscard]] std::string bucket(BucketId bucket);
[[nodiscard]] std::string in_bucket(BucketId bucket, BucketPart part, std::string_view rest);
[[nodiscard]] storage::Range whole_bucket(BucketId bucket);
[[nodiscard]] SpotInBucket spot_in_bucket(std::string_view key);
[[nodiscard]] std::string entry_expiry(BucketId bucket, Time time, std::string_view entry);
/// The time and the entry.
[[nodiscard]] std::pair<Time, std::string_view> entry_expiry_of(std::string_view key);
/// In the table of payloads.
[[nodiscard]] std::string chunk(ChunkId chunk);
[[nodiscard]] ChunkId chunk_of(std::string_view key);

[[noreturn]] void throw_damage(std::string_view key, std::string_view fault);

/// Throws `Damage` if the value is not a sound `Proto`.
template <typename Proto>
[[nodiscard]] Proto parse(std::string_view key, const std::string& value) {
  Proto proto;
  if (!proto.ParseFromString(value)) {
    throw_damage(key, "cannot be parsed");
  }
  if (!is_sound(key, proto)) {
    throw_damage(key, "has a value that is out of range, or does not belong to its key");
  }
  return proto;
}

}  // namespace weir::core::keys
