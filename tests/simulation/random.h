#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace weir::simulation {

/// Avoids the standard distributions, whose results differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t end) { return engine_() % end; }
  std::uint32_t between(std::uint32_t least, std::uint32_t most) {
    return least + static_cast<std::uint32_t>(below(most - least + 1));
  }
  bool percent(std::uint32_t chance) { return below(100) < chance; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return pick(choices);
  }
  template <typename Range>
  auto& pick(Range& range) {
    return *std::next(std::begin(range), static_cast<std::ptrdiff_t>(below(std::size(range))));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weir::simulation
