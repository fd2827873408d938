#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/types.h"

namespace weir::core {

class Chunk;
using ChunkPtr = std::shared_ptr<const Chunk>;

/// Messages that were published together, encoded as their publisher sent them. It never changes.
/// The message in slot `n` has the `n`th id after the first.
///
/// Its stored form is Protobuf: the first id's epoch (field 1) and number (2), the publish time in
/// microseconds (3), and a `v1::Message` (4) for each slot.
class Chunk {
 public:
  [[nodiscard]] static ChunkPtr make(MessageId first, Time published,
                                     std::span<const std::string_view> messages);
  /// Throws `Damage`.
  [[nodiscard]] static ChunkPtr parse(ChunkId id, std::string record);

  /// A copy in which only the given slots are filled, so that they do not hold on to the others.
  /// The lowest of them becomes slot 0.
  [[nodiscard]] ChunkPtr only(std::span<const std::uint16_t> slots) const;

  [[nodiscard]] std::size_t slots() const { return messages_.size(); }
  /// Throws `Damage` if there is no such slot, which only a stored reference can name.
  [[nodiscard]] std::string_view message(std::size_t slot) const {
    if (slot >= messages_.size()) [[unlikely]] {
      throw_missing(slot);
    }
    return messages_[slot];
  }
  [[nodiscard]] MessageId id(std::size_t slot) const { return first_ + slot; }
  [[nodiscard]] Time published() const { return published_; }
  [[nodiscard]] const std::string& record() const { return record_; }
  [[nodiscard]] std::size_t memory() const {
    return sizeof(Chunk) + record_.size() + (messages_.size() * sizeof(std::string_view));
  }

 private:
  [[noreturn]] void throw_missing(std::size_t slot) const;

  MessageId first_;
  Time published_;
  std::string record_;
  /// Point into `record_`.
  std::vector<std::string_view> messages_;
};

}  // namespace weir::core
