#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/core/types.h"
#include "proto/wire/text.h"

namespace weir::core {

/// A message's id as users see it: hexadecimal of a fixed width, so that ids sort as they rise.
class IdText {
 public:
  IdText() { text_.fill('0'); }

  /// Valid until the next call, and quick if the id is near the last.
  std::string_view of(MessageId id) {
    rewrite(epoch_digits, id_.epoch, id.epoch & epoch_mask);
    rewrite(text_.size(), id_.number, id.number);
    return {text_.data(), text_.size()};
  }

  [[nodiscard]] static std::optional<MessageId> parse(std::string_view text) {
    const auto read = [](std::string_view part, std::uint64_t& number) {
      return std::from_chars(part.begin(), part.end(), number, 16).ptr == part.end();
    };
    MessageId id;
    if (text.size() == digits && read(text.substr(0, epoch_digits), id.epoch) &&
        read(text.substr(epoch_digits), id.number)) {
      return id;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t epoch_digits = 12;
  static constexpr std::size_t digits = epoch_digits + 16;
  static constexpr std::uint64_t epoch_mask = (std::uint64_t{1} << (4 * epoch_digits)) - 1;

  void rewrite(std::size_t end, std::uint64_t& shown, std::uint64_t number) {
    for (std::uint64_t old = std::exchange(shown, number); old != number; old >>= 4, number >>= 4) {
      text_[--end] = "0123456789abcdef"[number & 0xf];
    }
  }

  MessageId id_;
  std::array<char, digits> text_;
};

[[nodiscard]] inline tl::unexpected<v1::Error> not_an_id(std::string_view text) {
  return refuse(v1::INVALID_REQUEST, "{} is not a message's id; copy it whole", wire::quote(text));
}

}  // namespace weir::core
