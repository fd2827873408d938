#include "tests/support/small_disk.h"

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "tests/support/eventually.h"

namespace weir::test {
namespace {

std::string after_mounting(const Scratch& mount_point, std::size_t bytes, std::string_view then) {
  return fmt::format(
      "exec unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size={} tmpfs {} && {}'",
      bytes, mount_point.path().string(), then);
}

}  // namespace

SmallDisk::SmallDisk(std::size_t bytes)
    : holder_(after_mounting(mount_point_, bytes, "echo /proc/$$/root && exec sleep infinity")) {
  if (!eventually([&] { return holder_.out().ends_with('\n'); })) {
    throw std::runtime_error("cannot mount a tmpfs: " + holder_.err());
  }
  std::string root = holder_.out();
  root.pop_back();
  path_ = root + mount_point_.path().string();
}

bool SmallDisk::available() {
  const Scratch mount_point;
  return run(after_mounting(mount_point, 4096, "true")).status == 0;
}

void SmallDisk::fill() const {
  run(fmt::format("cat /dev/zero >> {}", (path_ / "filler").string()));
}

void SmallDisk::release() const {
  remove(path_ / "filler");
}

}  // namespace weir::test
