#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace weir::fuzz {

/// A fuzzer's bytes, read as choices. Once they have run out, every choice is the first.
class Input {
 public:
  explicit Input(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  std::string_view rest() { return take(bytes_.size()); }
  std::string_view text(std::size_t most) { return take(below(most + 1)); }

  std::size_t below(std::size_t end) { return number(end > 256 ? 2 : 1) % end; }
  bool percent(std::size_t chance) { return number(1) * 100 / 256 >= 100 - chance; }

  /// Often at or next to the limit of some type.
  std::uint64_t wild_number() {
    if (percent(25)) {
      return number(8);
    }
    const std::uint64_t power = std::uint64_t{1} << below(64);
    const std::uint64_t near = power + below(3) - 1;
    return percent(25) ? -near : near;
  }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return pick(choices);
  }
  template <typename Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), static_cast<std::ptrdiff_t>(below(std::size(range))));
  }

 private:
  std::string_view take(std::size_t most) {
    const std::string_view taken = bytes_.substr(0, most);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t number(std::size_t bytes) {
    std::uint64_t value = 0;
    for (const char byte : take(bytes)) {
      value = value << 8 | static_cast<std::uint8_t>(byte);
    }
    return value;
  }

  std::string_view bytes_;
};

}  // namespace weir::fuzz
