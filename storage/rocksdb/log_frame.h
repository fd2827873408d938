#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// One of RocksDB's write-ahead logs is kept as a run of frames, perhaps on top of an older log. A
/// frame is a head and then some of the log's bytes, and an empty frame ends the run.
///
/// The file's size says nothing, and a power cut can leave any of the sectors that were being
/// written. So the log ends at the first frame that is not whole, unless something written later
/// shows that the frame had been synced. Then the file is damaged.
namespace weir::storage::rocks {

struct FrameHead {
  static constexpr std::size_t encoded_bytes = 44;

  /// That in the log's name, and that of the log before it.
  std::uint64_t number = 0;
  std::uint64_t previous = 0;
  /// Random for each log, so that neither an older log nor a payload can pass for its frames.
  std::uint64_t log_id = 0;
  /// The frames before this offset had been synced when this was written.
  std::uint64_t synced = 0;
  /// Of the bytes that follow.
  std::uint32_t length = 0;
  std::uint32_t checksum = 0;

  /// Starts with the log's number, and is valid only at `offset` in its file.
  [[nodiscard]] std::string encode(std::uint64_t offset) const;
  [[nodiscard]] static std::optional<FrameHead> decode(std::string_view bytes,
                                                       std::uint64_t offset);
};

inline constexpr std::size_t head_bytes = FrameHead::encoded_bytes;

}  // namespace weir::storage::rocks
