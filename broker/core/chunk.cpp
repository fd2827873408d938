#include "broker/core/chunk.h"

#include <algorithm>
#include <utility>

#include "broker/core/id_text.h"
#include "broker/core/keys.h"
#include "proto/wire/fields.h"

namespace weir::core {
namespace {

enum Field : std::uint8_t { epoch_field = 1, number_field, published_field, message_field };

}  // namespace

ChunkPtr Chunk::make(MessageId first, Time published, std::span<const std::string_view> messages) {
  constexpr std::size_t most_head_bytes = 33;
  constexpr std::size_t most_tag_and_length_bytes = 5;
  std::size_t most_bytes = most_head_bytes;
  for (const std::string_view message : messages) {
    most_bytes += most_tag_and_length_bytes + message.size();
  }

  auto chunk = std::make_shared<Chunk>();
  chunk->first_ = first;
  chunk->published_ = published;
  chunk->messages_.reserve(messages.size());
  // The record never grows past this, so views into it stay valid.
  chunk->record_.reserve(most_bytes);
  wire::Writer writer(chunk->record_);
  writer.add_uint64(epoch_field, first.epoch);
  writer.add_uint64(number_field, first.number);
  writer.add_int64(published_field, published.time_since_epoch().count());
  for (const std::string_view message : messages) {
    wire::put_bytes(writer, message_field, message);
    const std::string_view record = chunk->record_;
    chunk->messages_.push_back(record.substr(record.size() - message.size()));
  }
  return chunk;
}

ChunkPtr Chunk::parse(ChunkId id, std::string record) {
  auto chunk = std::make_shared<Chunk>();
  chunk->record_ = std::move(record);
  try {
    for (wire::Reader reader = wire::read(chunk->record_); reader.next();) {
      switch (reader.tag_and_type()) {
        case wire::number_field(epoch_field):
          chunk->first_.epoch = reader.get_uint64();
          break;
        case wire::number_field(number_field):
          chunk->first_.number = reader.get_uint64();
          break;
        case wire::number_field(published_field):
          chunk->published_ = Time(Duration(reader.get_int64()));
          break;
        case wire::bytes_field(message_field):
          chunk->messages_.push_back(wire::take_bytes(reader));
          break;
        default:
          throw protozero::invalid_tag_exception();
      }
    }
  } catch (const protozero::exception&) {
    keys::throw_damage(keys::chunk(id), "is not a chunk of messages");
  }
  if (!is_sound(chunk->published_)) {
    keys::throw_damage(keys::chunk(id), "has a publish time that is out of range");
  }
  return chunk;
}

ChunkPtr Chunk::only(std::span<const std::uint16_t> slots) const {
  const auto [lowest, highest] = std::ranges::minmax(slots);
  std::vector<std::string_view> kept(highest - lowest + 1, "");
  for (const std::uint16_t slot : slots) {
    kept[slot - lowest] = message(slot);
  }
  return make(id(lowest), published_, kept);
}

void Chunk::throw_missing(std::size_t slot) const {
  throw Damage(fmt::format("a stored reference names message {}, which its chunk does not have",
                           IdText().of(id(slot))));
}

}  // namespace weir::core
