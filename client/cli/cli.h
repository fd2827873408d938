#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "weir/client.h"

namespace weir::cli {

/// The flags of `weir serve`.
struct ServeFlags {
  std::string data = "./weir-data";
  std::string listen = "127.0.0.1:7400";
  bool insecure = false;
  std::uint64_t max_transient_bytes = std::uint64_t{1} << 30;
};

struct CheckFlags {
  std::string folder;
  bool salvage = false;
  std::optional<std::string> to;
};

struct BackupFlags {
  std::string folder;
  ClientOptions client;
  bool json = false;
};

/// The verbs that work on a data folder. They are handed in, so that this library links no broker
/// code.
struct FolderVerbs {
  /// Returns the exit status.
  std::function<int(const ServeFlags&)> serve;
  std::function<Result<>(const CheckFlags&)> check;
  std::function<Result<>(const BackupFlags&)> backup;
};

/// Runs the `weir` command line and returns its exit status.
int run(int argc, char** argv, const FolderVerbs& verbs);

}  // namespace weir::cli
