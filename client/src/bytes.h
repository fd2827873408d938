#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace weir::detail {

/// Bytes that stay as they are for as long as `owner` is kept.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// A request on its way out. `lent` follows `head` on the wire, and is not copied.
struct Frame {
  std::string head;
  Bytes lent{};
};

}  // namespace weir::detail
