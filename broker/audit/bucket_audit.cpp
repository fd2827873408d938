#include "broker/audit/bucket_audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "broker/core/bucket.h"
#include "broker/core/keys.h"

namespace weir::audit {

using core::keys::BucketPart;

core::BucketId BucketAudit::add(storage::Record record) {
  namespace keys = core::keys;
  auto& [key, value] = record;
  if (keys::kind_of(key) == keys::Kind::bucket) {
    auto saved = keys::parse<stored::Bucket>(key, value);
    const core::BucketId id{saved.id()};
    buckets_[id].saved = std::move(saved);
    return id;
  }
  const auto [id, part, rest] = keys::spot_in_bucket(key);
  Audited& bucket = buckets_[id];
  if (bucket.saved && bucket.saved->name().empty()) {
    // It was deleted, and a sweep has come part of the way.
    return id;
  }
  if (part == BucketPart::expiry) {
    expect(bucket.expiries.erase(key) != 0, "an expiry record of a bucket has no entry");
  } else if (part == BucketPart::value) {
    const auto entry = bucket.awaiting_value.find(std::string(rest));
    const bool wanted =
        entry != bucket.awaiting_value.end() && entry->second.size() == value.size();
    expect(wanted, "a value of a bucket has no entry");
    if (wanted) {
      keep(id, bucket, rest, bucket.awaiting_value.extract(entry).mapped());
      mended_.put(key, std::move(value));
    }
  } else if (auto entry = keys::parse<stored::Entry>(key, value);
             entry.size() > core::Bucket::most_inline_bytes) {
    bucket.awaiting_value.emplace(rest, std::move(entry));
  } else {
    keep(id, bucket, rest, entry);
  }
  return id;
}

void BucketAudit::keep(core::BucketId id, Audited& bucket, std::string_view key,
                       const stored::Entry& entry) {
  stored::Bucket& found = bucket.found;
  found.set_entries(found.entries() + 1);
  found.set_bytes(found.bytes() + key.size() + entry.size());
  found.set_revision(std::max(found.revision(), entry.revision()));
  mended_.put(core::keys::in_bucket(id, BucketPart::entry, key), entry.SerializeAsString());
  if (entry.has_expires()) {
    found.set_earliest_expiry(found.has_earliest_expiry()
                                  ? std::min(found.earliest_expiry(), entry.expires())
                                  : entry.expires());
    mended_.put(
        *bucket.expiries.insert(core::keys::entry_expiry(id, core::expiry_of(entry), key)).first,
        "");
  }
}

std::vector<storage::Record> BucketAudit::finish(bool incomplete) {
  std::vector<storage::Record> definitions;
  std::set<std::string> names;
  // The newest first, since a lost deletion leaves two with one name.
  for (auto next = buckets_.rbegin(); next != buckets_.rend(); ++next) {
    auto& [id, bucket] = *next;
    stored::Bucket saved = bucket.saved.value_or(stored::Bucket());
    if (bucket.saved && saved.name().empty()) {
      continue;
    }
    expect(bucket.saved.has_value(), "entries have lost their bucket");
    if (!bucket.saved || !names.insert(saved.name()).second) {
      expect(!bucket.saved || incomplete, "two buckets have one name");
      saved.set_id(static_cast<std::uint64_t>(id));
      saved.set_name(fmt::format("salvaged-{}", saved.id()));
    }
    const stored::Bucket& found = bucket.found;
    const bool timely =
        !found.has_earliest_expiry() ||
        (saved.has_earliest_expiry() && saved.earliest_expiry() <= found.earliest_expiry());
    expect(bucket.awaiting_value.empty() && bucket.expiries.empty() && timely &&
               saved.entries() == found.entries() && saved.bytes() == found.bytes() &&
               saved.revision() >= found.revision(),
           fmt::format("bucket {} does not hold what its counts say", saved.name()));
    if (found.entries() != 0) {
      saved.mutable_settings()->set_transient(false);
    }
    if (!saved.settings().transient()) {
      report_.buckets.push_back(
          {saved.name(), found.entries(),
           std::max<std::uint64_t>(bucket.awaiting_value.size(),
                                   saved.entries() - std::min(saved.entries(), found.entries()))});
    }
    saved.set_entries(found.entries());
    saved.set_bytes(found.bytes());
    saved.set_revision(std::max(saved.revision(), found.revision()));
    if (!timely) {
      saved.set_earliest_expiry(found.earliest_expiry());
    }
    definitions.push_back({core::keys::bucket(id), saved.SerializeAsString()});
  }
  std::ranges::sort(report_.buckets, {}, &BucketReport::name);
  return definitions;
}

void BucketAudit::expect(bool holds, const std::string& otherwise) {
  if (!holds) {
    ++report_.faults[otherwise];
  }
}

}  // namespace weir::audit
