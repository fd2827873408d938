#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace weir::cli {

/// The flags of `weir serve`.
struct ServeFlags {
  std::string data = "./weir-data";
  std::string listen = "127.0.0.1:7400";
  bool insecure = false;
  std::uint64_t max_transient_bytes = std::uint64_t{1} << 30;
};

/// Runs the `weir` command line and returns its exit status. The broker comes in as `serve`, which
/// returns one too, so that this library links no broker code.
int run(int argc, char** argv, const std::function<int(const ServeFlags&)>& serve);

}  // namespace weir::cli
