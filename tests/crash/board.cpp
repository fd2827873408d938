#include "tests/crash/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

namespace weir::crash {

std::shared_ptr<Board> Board::map(const std::filesystem::path& file) {
  const int descriptor = ::open(file.c_str(), O_RDWR | O_CREAT, 0644);
  std::filesystem::resize_file(file, sizeof(Board));
  void* memory = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), file);
  }
  ::close(descriptor);
  return {static_cast<Board*>(memory), [](Board* board) { ::munmap(board, sizeof(Board)); }};
}

}  // namespace weir::crash
