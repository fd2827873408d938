#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace weir::storage::rocks {

template <std::unsigned_integral Number>
void append(std::string& bytes, Number number) {
  for (int shift = 8 * (sizeof(Number) - 1); shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<char>(number >> shift));
  }
}

/// Takes `number` off the front of `bytes`. False if there are too few.
template <std::unsigned_integral Number>
[[nodiscard]] bool take(std::string_view& bytes, Number& number) {
  if (bytes.size() < sizeof(Number)) {
    return false;
  }
  number = 0;
  for (const char byte : bytes.substr(0, sizeof(Number))) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  bytes.remove_prefix(sizeof(Number));
  return true;
}

}  // namespace weir::storage::rocks
