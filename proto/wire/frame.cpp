#include "proto/wire/frame.h"

#include <algorithm>
#include <optional>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>
#include <utility>

namespace weir::wire {
namespace {

/// The length of the field that `bytes` starts with, which may go on past their end. Empty if they
/// end too soon to tell. A field of any type but bytes is given the length `most`.
std::optional<std::size_t> field_length(std::string_view bytes, std::size_t most) {
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  try {
    const auto type =
        static_cast<protozero::pbf_wire_type>(protozero::decode_varint(&next, end) & 7);
    if (type != protozero::pbf_wire_type::length_delimited) {
      return most;
    }
    const std::size_t length = std::min<std::size_t>(protozero::decode_varint(&next, end), most);
    return static_cast<std::size_t>(next - bytes.data()) + length;
  } catch (const protozero::end_of_buffer_exception&) {
    return std::nullopt;
  } catch (const protozero::exception&) {
    return most;
  }
}

}  // namespace

Frame::Frame(std::vector<std::string_view> slices, std::shared_ptr<const void> owner)
    : slices_(std::move(slices)), owner_(std::move(owner)) {
  for (const std::string_view slice : slices_) {
    size_ += slice.size();
  }
}

std::string_view Frame::whole() {
  if (slices_.size() != 1) {
    std::string& copy = copies_.emplace_back();
    copy.reserve(size_);
    for (const std::string_view slice : slices_) {
      copy += slice;
    }
    slices_ = {copy};
  }
  return slices_.front();
}

std::vector<std::string_view> Frame::runs() {
  std::vector<std::string_view> runs;
  std::size_t left = size_;
  auto next = slices_.begin();
  std::string_view slice;
  const auto take = [&](std::size_t most) {
    while (slice.empty()) {
      slice = *next++;
    }
    const std::string_view taken = slice.substr(0, most);
    slice.remove_prefix(taken.size());
    left -= taken.size();
    return taken;
  };
  while (left != 0) {
    take(0);
    std::size_t run = slice.size() == left ? left : 0;
    while (run < slice.size()) {
      const std::size_t length = field_length(slice.substr(run), left).value_or(left);
      if (length > slice.size() - run) {
        break;
      }
      run += length;
    }
    if (run != 0) {
      runs.push_back(take(run));
      continue;
    }
    std::string& copy = copies_.emplace_back(take(left));
    std::optional<std::size_t> length;
    while (left != 0 && !(length = field_length(copy, copy.size() + left))) {
      copy += take(1);
    }
    const std::size_t end = std::min(length.value_or(0), copy.size() + left);
    for (copy.reserve(end); copy.size() < end;) {
      copy += take(end - copy.size());
    }
    runs.emplace_back(copy);
  }
  return runs;
}

}  // namespace weir::wire
