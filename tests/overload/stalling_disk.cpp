#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

/// Takes the C library's place, and waits for as long as the file named by WEIR_STALL exists.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int descriptor) {
  const char* const stall = secure_getenv("WEIR_STALL");
  while (stall != nullptr && access(stall, F_OK) == 0) {
    usleep(2000);
  }
  return static_cast<int>(syscall(SYS_fdatasync, descriptor));
}
