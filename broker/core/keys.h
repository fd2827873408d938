#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/types.h"
#include "storage/batch.h"

/// The keys of a namespace's records. Numbers are big-endian, so keys sort as they do.
namespace weir::core::keys {

/// A key's first byte.
enum class Kind : char {
  // All of these are read at start-up, in this order.
  counters = 1,
  queue,
  topic,
  binding,
  backlog,
  producer,
  evictions,
  circuit,
  // These are read when needed.
  reference = 64,
  holders,
};

[[nodiscard]] storage::Range read_at_start();
[[nodiscard]] Kind kind_of(std::string_view key);

[[nodiscard]] std::string counters();
[[nodiscard]] std::string queue(std::string_view name);
[[nodiscard]] std::string topic(std::string_view name);
[[nodiscard]] std::string binding(std::uint64_t id);
[[nodiscard]] std::string backlog(QueueId queue);
[[nodiscard]] std::string producer(std::string_view destination, std::string_view id);
[[nodiscard]] std::string evictions();
[[nodiscard]] std::string circuit(std::string_view name);
[[nodiscard]] std::string reference(QueueId queue, LaneKind lane, Place place);
[[nodiscard]] Place place_of_reference(std::string_view key);
[[nodiscard]] std::string holders(ChunkId chunk);
/// In the table of payloads.
[[nodiscard]] std::string chunk(ChunkId chunk);

[[noreturn]] void throw_damage(std::string_view key, std::string_view fault);

/// Throws `Damage` if the value is not a `Proto`.
template <typename Proto>
[[nodiscard]] Proto parse(std::string_view key, const std::string& value) {
  Proto proto;
  if (!proto.ParseFromString(value)) {
    throw_damage(key, "cannot be parsed");
  }
  return proto;
}

}  // namespace weir::core::keys
