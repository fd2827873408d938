#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>

#include "broker/core/reference.h"

namespace weir::core {

/// The memory that some references take. A chunk that several of them share counts once.
class Account {
 public:
  void add(const Reference& reference) {
    bytes_ += reference.memory;
    if (reference.in_memory && sharers_[reference.in_memory.get()]++ == 0) {
      bytes_ += reference.in_memory->memory();
    }
  }

  void remove(const Reference& reference) {
    bytes_ -= reference.memory;
    if (reference.in_memory && --sharers_[reference.in_memory.get()] == 0) {
      bytes_ -= reference.in_memory->memory();
      sharers_.erase(reference.in_memory.get());
    }
  }

  /// For what is kept beside references.
  void add(std::size_t bytes) { bytes_ += bytes; }
  void remove(std::size_t bytes) { bytes_ -= bytes; }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
  absl::flat_hash_map<const Chunk*, std::uint32_t> sharers_;
};

}  // namespace weir::core
