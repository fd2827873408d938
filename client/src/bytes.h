#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "proto/wire/frame.h"

namespace weir::detail {

/// Bytes that stay as they are for as long as `owner` is kept.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

using Incoming = std::shared_ptr<wire::Frame>;

[[nodiscard]] inline Bytes whole(const Incoming& frame) {
  return {frame->whole(), frame};
}

/// A larger message or transaction has a frame to itself.
inline constexpr std::size_t full_frame_bytes = std::size_t{512} << 10;

/// A request on its way out. `lent` follows `head` on the wire, and is not copied.
struct Frame {
  std::string head;
  std::vector<Bytes> lent{};

  [[nodiscard]] std::size_t size() const {
    std::size_t bytes = head.size();
    for (const Bytes& part : lent) {
      bytes += part.view.size();
    }
    return bytes;
  }
};

}  // namespace weir::detail
