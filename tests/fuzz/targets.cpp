#include "tests/fuzz/targets.h"

#include <google/protobuf/stubs/logging.h>
#include <spdlog/spdlog.h>

#include "tests/simulation/random.h"

namespace weir::fuzz {

Seeds random_seeds(std::size_t count, std::size_t bytes) {
  simulation::Random random(bytes);
  Seeds seeds(count, std::string(bytes, 0));
  for (std::string& seed : seeds) {
    for (char& byte : seed) {
      byte = static_cast<char>(random.below(256));
    }
  }
  return seeds;
}

void silence_logs() {
  google::protobuf::SetLogHandler(nullptr);
  spdlog::set_level(spdlog::level::off);
}

}  // namespace weir::fuzz
