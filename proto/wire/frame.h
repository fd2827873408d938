#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weir::wire {

/// A received Protobuf message, in the slices that the network cut it into. The views that it
/// returns last as long as it does.
class Frame {
 public:
  /// `owner` keeps the slices alive.
  Frame(std::vector<std::string_view> slices, std::shared_ptr<const void> owner);

  [[nodiscard]] std::size_t size() const { return size_; }

  /// In one piece, which takes a copy if there are several slices.
  [[nodiscard]] std::string_view whole();

  /// In runs of whole fields, to be read one after another. Copies only the fields that cross from
  /// one slice to the next. Whatever is malformed ends up in the last run, for its reader to
  /// refuse.
  [[nodiscard]] std::vector<std::string_view> runs();

 private:
  std::vector<std::string_view> slices_;
  std::shared_ptr<const void> owner_;
  std::size_t size_ = 0;
  std::list<std::string> copies_;
};

}  // namespace weir::wire
