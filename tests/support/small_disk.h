#pragma once

#include <cstddef>
#include <filesystem>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace weir::test {

/// A real tmpfs of a given size. It is mounted in a mount namespace of its own, so it goes with
/// this object or this process.
class SmallDisk {
 public:
  explicit SmallDisk(std::size_t bytes);

  /// Whether this system lets the tests mount one.
  [[nodiscard]] static bool available();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Takes all the free space, as another program might.
  void fill() const;
  /// Gives back what `fill` took.
  void release() const;

 private:
  Scratch mount_point_;
  Process holder_;
  std::filesystem::path path_;
};

}  // namespace weir::test
