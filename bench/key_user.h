#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "bench/drivers/driver.h"
#include "bench/workload.h"

namespace weir::bench {

/// One thread's use of a bucket. A value is a body that names its key and version, and each key is
/// written by one thread only, so every read has one right answer. Throws if it gets another.
class KeyUser {
 public:
  KeyUser(const Workload& workload, std::uint32_t number, std::unique_ptr<KeyValues> bucket);

  [[nodiscard]] std::uint32_t own_keys() const { return versions_.size(); }
  void write_own(std::uint32_t index);
  void check_own(std::uint32_t index);

  /// Reads any key, or writes one of its own, at random. Reads need every key written just once.
  void step();

 private:
  [[nodiscard]] std::uint32_t own_key(std::uint32_t index) const {
    return (index * workload_.producers) + number_;
  }
  void check(std::uint32_t key, std::uint64_t version);

  const Workload& workload_;
  std::uint32_t number_;
  std::unique_ptr<KeyValues> bucket_;
  std::vector<std::uint64_t> versions_;
  std::string value_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace weir::bench
