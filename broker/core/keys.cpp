#include "broker/core/keys.h"

#include <absl/strings/escaping.h>
#include <endian.h>

#include <cstring>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core::keys {
namespace {

constexpr std::size_t number_bytes = sizeof(std::uint64_t);
constexpr std::size_t reference_key_bytes = 2 + (3 * number_bytes);

void append(std::string& key, std::uint64_t number) {
  const std::uint64_t big_endian = htobe64(number);
  key.append(reinterpret_cast<const char*>(&big_endian), number_bytes);
}

void append(std::string& key, std::string_view text) {
  key.append(text);
}

void append(std::string& key, char byte) {
  key.push_back(byte);
}

void append(std::string& key, Kind kind) {
  key.push_back(static_cast<char>(kind));
}

template <typename... Parts>
std::string join(Parts... parts) {
  constexpr std::size_t usual_bytes = 47;
  std::string key;
  key.reserve(usual_bytes);
  (append(key, parts), ...);
  return key;
}

std::uint64_t number_at(std::string_view key, std::size_t offset) {
  std::uint64_t big_endian = 0;
  std::memcpy(&big_endian, key.data() + offset, number_bytes);
  return be64toh(big_endian);
}

/// For the keys that end with a lane and a place in it.
std::pair<LaneKind, Place> spot_in(std::string_view key, std::size_t key_bytes) {
  if (key.size() != key_bytes) {
    throw_damage(key, "has a key of the wrong length");
  }
  const std::size_t order_at = key_bytes - (2 * number_bytes);
  const auto lane = static_cast<LaneKind>(key[order_at - 1]);
  const Place place{number_at(key, order_at), number_at(key, order_at + number_bytes)};
  if (!is_sound(lane, place)) {
    throw_damage(key, "names no place in a lane");
  }
  return {lane, place};
}

}  // namespace

storage::Range read_at_start() {
  return {join(Kind::timeline), join(Kind::reference), wire::mib};
}

Kind kind_of(std::string_view key) {
  return static_cast<Kind>(key.front());
}

std::string timeline() {
  return join(Kind::timeline);
}

std::string counters() {
  return join(Kind::counters);
}

std::string queue(std::string_view name) {
  return join(Kind::queue, name);
}

std::string topic(std::string_view name) {
  return join(Kind::topic, name);
}

std::string binding(std::uint64_t id) {
  return join(Kind::binding, id);
}

std::string backlog(QueueId queue) {
  return join(Kind::backlog, static_cast<std::uint64_t>(queue));
}

std::string group(QueueId queue, GroupId group) {
  return join(Kind::group, static_cast<std::uint64_t>(queue), static_cast<std::uint64_t>(group));
}

std::string job(std::string_view id) {
  return join(Kind::job, id);
}

std::string originals() {
  return join(Kind::originals);
}

std::string producer(std::string_view destination, std::string_view id) {
  // The length, not a separator, since neither part is checked against one.
  return join(Kind::producer, std::uint64_t{id.size()}, id, destination);
}

std::string evictions() {
  return join(Kind::evictions);
}

std::string circuit(std::string_view name) {
  return join(Kind::circuit, name);
}

std::string reference(QueueId queue, LaneKind lane, Place place) {
  return join(Kind::reference, static_cast<std::uint64_t>(queue), static_cast<char>(lane),
              place.order, place.serial);
}

Place place_of_reference(std::string_view key) {
  return spot_in(key, reference_key_bytes).second;
}

LaneKind lane_of_reference(std::string_view key) {
  return spot_in(key, reference_key_bytes).first;
}

QueueId queue_of_reference(std::string_view key) {
  spot_in(key, reference_key_bytes);
  return QueueId{number_at(key, 1)};
}

std::string holders(ChunkId chunk) {
  return join(Kind::holders, chunk.epoch, chunk.number);
}

std::string expiry(QueueId queue, const Expiry& expiry) {
  return join(Kind::expiry, static_cast<std::uint64_t>(queue), ticks_of(expiry.time),
              static_cast<char>(expiry.lane), expiry.place.order, expiry.place.serial);
}

Expiry expiry_of(std::string_view key) {
  const auto [lane, place] = spot_in(key, reference_key_bytes + number_bytes);
  return {time_at(number_at(key, 1 + number_bytes)), lane, place};
}

std::string original(std::uint64_t destination, bool by_content, std::string_view identity) {
  return join(Kind::original, destination, static_cast<char>(by_content), identity);
}

storage::Range all_originals() {
  return {join(Kind::original), join(Kind::original, std::uint64_t{UINT64_MAX})};
}

std::string schedule(std::string_view name) {
  return join(Kind::schedule, name);
}

std::string bucket(BucketId bucket) {
  return join(Kind::bucket, static_cast<std::uint64_t>(bucket));
}

std::string in_bucket(BucketId bucket, BucketPart part, std::string_view rest) {
  return join(Kind::in_bucket, static_cast<std::uint64_t>(bucket), static_cast<char>(part), rest);
}

storage::Range whole_bucket(BucketId bucket) {
  const auto id = static_cast<std::uint64_t>(bucket);
  return {join(Kind::in_bucket, id), join(Kind::in_bucket, id + 1)};
}

SpotInBucket spot_in_bucket(std::string_view key) {
  constexpr std::size_t part_at = 1 + number_bytes;
  if (key.size() <= part_at || static_cast<std::uint8_t>(key[part_at]) > 2) {
    throw_damage(key, "names no part of a bucket");
  }
  const SpotInBucket spot{BucketId{number_at(key, 1)}, BucketPart{key[part_at]},
                          key.substr(part_at + 1)};
  const std::size_t before = spot.part == BucketPart::expiry ? number_bytes : 0;
  if (spot.rest.size() <= before || spot.rest.size() > before + wire::max_key_bytes ||
      !wire::is_utf8(spot.rest.substr(before))) {
    throw_damage(key, "names no key of a bucket");
  }
  return spot;
}

std::string entry_expiry(BucketId bucket, Time time, std::string_view entry) {
  return in_bucket(bucket, BucketPart::expiry, join(ticks_of(time), entry));
}

std::pair<Time, std::string_view> entry_expiry_of(std::string_view key) {
  const std::string_view rest = spot_in_bucket(key).rest;
  const Time time = time_at(number_at(rest, 0));
  if (time < Time() || !is_sound(time)) {
    throw_damage(key, "has a time that is out of range");
  }
  return {time, rest.substr(number_bytes)};
}

std::string chunk(ChunkId chunk) {
  return join(chunk.epoch, chunk.number);
}

ChunkId chunk_of(std::string_view key) {
  if (key.size() != 2 * number_bytes) {
    throw_damage(key, "has a key of the wrong length");
  }
  return {number_at(key, 0), number_at(key, number_bytes)};
}

void throw_damage(std::string_view key, std::string_view fault) {
  throw Damage(fmt::format("the stored record {} {}",
                           absl::BytesToHexString({key.data(), key.size()}), fault));
}

}  // namespace weir::core::keys
