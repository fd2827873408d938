#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/message.h"

namespace weir {

/// One message of a transaction.
struct Publication {
  /// A queue or a topic.
  std::string destination{};
  Message message{};
};

/// For `if_revision`: the key must not be there.
inline constexpr std::uint64_t absent = 0;

struct PutOptions {
  /// Unless the key has this revision, nothing changes and the reason is "CONDITION_FAILED".
  std::optional<std::uint64_t> if_revision{};
  /// How long the entry stays. Zero is unlimited. Default: the bucket's `ttl`.
  std::optional<Duration> ttl{};
};

/// One key's part in a transaction, which names each key at most once.
struct Write {
  /// A `check` changes nothing, and is there for its `if_revision`.
  enum class Action : std::uint8_t { put, erase, check };

  std::string bucket{};
  /// 1 to 1,024 bytes of UTF-8.
  std::string key{};
  Action action = Action::put;
  /// At most 1 MiB.
  std::string value{};
  /// These two are as in `PutOptions`.
  std::optional<std::uint64_t> if_revision{};
  std::optional<Duration> ttl{};
};

struct Transacted {
  /// One for each message, in order.
  std::vector<Published> published;
  /// That of every entry that it put.
  std::uint64_t revision = 0;
};

}  // namespace weir
