#pragma once

#include <weir/client.h>

#include <filesystem>
#include <map>
#include <string>
#include <tl/expected.hpp>
#include <vector>

#include "tests/support/broker.h"

namespace weir::test {

struct Kept {
  std::string id;
  std::string body;
  /// Its state, attempt, last error and the like.
  std::string details;

  friend auto operator<=>(const Kept&, const Kept&) = default;
};

/// The messages of each queue, by "NAMESPACE/QUEUE".
using Contents = std::map<std::string, std::vector<Kept>>;

Client client_of(const std::string& address, const std::string& namespace_name = "default");

/// What a broker on `data` has, or what it said as it stopped by itself.
tl::expected<Contents, std::string> serve_and_read(const std::filesystem::path& data);

/// Gives a broker records of every kind in two namespaces, and kills it with some of them in tables
/// and blob files and some only in its log.
void fill_and_kill(Broker& broker);

/// The bytes of each file.
std::map<std::string, std::string> files_in(const std::filesystem::path& folder);

}  // namespace weir::test
