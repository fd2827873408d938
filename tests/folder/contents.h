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

/// The messages of each queue, by "NAMESPACE/QUEUE". The entries of each bucket are under
/// "NAMESPACE bucket NAME", and schedules under "NAMESPACE schedules".
using Contents = std::map<std::string, std::vector<Kept>>;

/// Without buckets and schedules.
Contents queues_of(Contents contents);

Client client_of(const std::string& address, const std::string& namespace_name = "default");

/// What a broker on `data` has, or what it said as it stopped by itself.
tl::expected<Contents, std::string> serve_and_read(const std::filesystem::path& data);

/// Gives a broker records of every kind in two namespaces, and kills it with some of them in tables
/// and blob files and some only in its log.
void fill_and_kill(Broker& broker);

/// Checks that a copy of what `fill_and_kill` left has the TTLs, settings and revisions of its
/// buckets, and its schedules.
void check_buckets_and_schedules(Client& client);

/// The bytes of each file.
std::map<std::string, std::string> files_in(const std::filesystem::path& folder);

}  // namespace weir::test
