#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "storage/snapshot.h"

/// How keys and the store's own records are laid out. All numbers are big-endian.
namespace weir::storage::rocks {

/// The refusal of `what`, which has a version above ours.
tl::unexpected<Failure> newer_format(std::string_view what, std::uint32_t version);

/// No namespace has this id. Under it are the namespaces' own records, by name.
inline constexpr std::uint32_t catalogue_id = 0;

/// Follows every name in the catalogue, since text never holds this byte. Its record has the
/// highest id and epoch as of the last erasure, so that those of an erased namespace do not come
/// again.
inline constexpr const char* highest_key = "\xff";

/// The namespace's id, then the key.
std::string stored_key(std::uint32_t namespace_id, std::string_view key);
std::string_view without_namespace(std::string_view stored_key);

/// Stored after the format version.
struct NamespaceRecord {
  std::uint32_t id = 0;
  std::uint64_t epoch = 0;
  /// How many commits have written to the namespace, over all its epochs.
  std::uint64_t commit_number = 0;
};

std::string encode(const NamespaceRecord& record);
/// `what` names the record in a failure.
Result<NamespaceRecord> decode_namespace(std::string_view bytes, std::string_view what);

}  // namespace weir::storage::rocks
