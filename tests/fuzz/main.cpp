// weir-fuzz                                   lists the targets
// weir-fuzz --target=NAME FOLDER [-FLAG=...]  adds the seeds to that corpus, and fuzzes
// weir-fuzz --target=NAME FILE                repeats a finding
//
// The flags are libFuzzer's. It passes over those that start with two dashes.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace {

const weir::fuzz::Target* chosen = nullptr;

void write_seeds(const std::filesystem::path& folder) {
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    std::ofstream(folder / fmt::format("seed-{}", ++number)) << seed;
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::vector<std::string_view> words(*arguments + 1, *arguments + *count);
  for (const auto& target : weir::fuzz::targets) {
    if (words.empty()) {
      fmt::print("{}\n", target.name);
    } else if (words.front() == fmt::format("--target={}", target.name)) {
      chosen = &target;
    }
  }
  if (words.empty()) {
    std::exit(0);
  }
  if (chosen == nullptr) {
    fmt::print(stderr, "start with --target=NAME; with no arguments, this lists the names\n");
    std::exit(2);
  }
  weir::fuzz::silence_logs();
  if (words.size() > 1 && std::filesystem::is_directory(words[1])) {
    write_seeds(words[1]);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run(weir::fuzz::Input({reinterpret_cast<const char*>(data), size}));
  return 0;
}
