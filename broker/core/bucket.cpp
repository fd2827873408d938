#include "broker/core/bucket.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

using keys::BucketPart;

Bucket::Bucket(Context& context, Records& records, stored::Bucket saved)
    : context_(context), records_(records), saved_(std::move(saved)) {}

std::optional<stored::Entry> Bucket::find(std::string_view key) {
  const std::string record = keys::in_bucket(id(), BucketPart::entry, key);
  const storage::Value value = read(record);
  return value ? std::optional(keys::parse<stored::Entry>(record, *value)) : std::nullopt;
}

storage::Value Bucket::large_value(std::string_view key, const stored::Entry& entry) {
  if (entry.size() <= most_inline_bytes) {
    return nullptr;
  }
  const std::string record = keys::in_bucket(id(), BucketPart::value, key);
  storage::Value value = read(record);
  if (!value || value->size() != entry.size()) {
    keys::throw_damage(record, "is missing, or is not the size that its entry says");
  }
  return value;
}

stored::Entry Bucket::put(std::string_view key, std::string_view value, std::uint64_t revision,
                          Time expires) {
  if (const auto old = find(key)) {
    retire(key, *old);
  }
  stored::Entry entry;
  entry.set_revision(revision);
  entry.set_size(value.size());
  if (value.size() <= most_inline_bytes) {
    entry.mutable_value()->assign(value);
  } else {
    write(keys::in_bucket(id(), BucketPart::value, key),
          std::make_shared<const std::string>(value));
  }
  if (expires != never) {
    entry.set_expires(expires.time_since_epoch().count());
    write(keys::entry_expiry(id(), expires, key), std::make_shared<const std::string>());
    set_earliest_expiry(std::min(earliest_expiry(), expires));
    expiry_written_ = std::min(expiry_written_, expires);
  }
  write(keys::in_bucket(id(), BucketPart::entry, key), to_value(entry));
  saved_.set_entries(saved_.entries() + 1);
  saved_.set_bytes(saved_.bytes() + key.size() + value.size());
  saved_.set_revision(revision);
  return entry;
}

bool Bucket::erase(std::string_view key, std::uint64_t revision) {
  const auto old = find(key);
  if (old) {
    retire(key, *old);
    write(keys::in_bucket(id(), BucketPart::entry, key), nullptr);
    saved_.set_revision(revision);
  }
  return old.has_value();
}

void Bucket::retire(std::string_view key, const stored::Entry& entry) {
  if (entry.size() > most_inline_bytes) {
    write(keys::in_bucket(id(), BucketPart::value, key), nullptr);
  }
  if (entry.has_expires()) {
    write(keys::entry_expiry(id(), expiry_of(entry), key), nullptr);
  }
  saved_.set_entries(saved_.entries() - 1);
  saved_.set_bytes(saved_.bytes() - key.size() - entry.size());
}

storage::Value Bucket::read(const std::string& key) {
  if (persistent()) {
    Records::Node* node = records_.find(key);
    if (node == nullptr || !node->second.loaded) {
      throw std::logic_error("a bucket's record is used before it is loaded");
    }
    records_.cache(*node);
    return node->second.value;
  }
  context_.journal.depend_on(written_);
  const auto found = in_memory_.find(key);
  return found == in_memory_.end() ? nullptr : found->second;
}

void Bucket::write(std::string key, storage::Value value) {
  if (persistent()) {
    records_.write(*records_.pin(std::move(key)), std::move(value));
  } else {
    context_.transient.remove(memory_);
    if (const auto old = in_memory_.extract(key)) {
      memory_ -= Records::memory_of(key, old.mapped());
    }
    if (value) {
      memory_ += Records::memory_of(key, value);
      in_memory_.emplace(std::move(key), std::move(value));
    }
    context_.transient.add(memory_);
  }
  written_ = std::max(written_, context_.journal.dependency());
}

storage::ReadResult Bucket::page(const storage::Range& range) const {
  storage::ReadResult result;
  std::size_t bytes = 0;
  for (auto next = in_memory_.lower_bound(range.from);
       next != in_memory_.end() && next->first < range.to && !result.more; ++next) {
    result.page.push_back({next->first, *next->second});
    bytes += next->first.size() + next->second->size();
    result.more = bytes >= range.page_bytes;
  }
  return result;
}

Time Bucket::earliest_expiry() const {
  return saved_.has_earliest_expiry() ? time_at(saved_.earliest_expiry()) : never;
}

void Bucket::set_earliest_expiry(Time time) {
  if (time == never) {
    saved_.clear_earliest_expiry();
  } else {
    saved_.set_earliest_expiry(time.time_since_epoch().count());
  }
}

v1::Entry describe(std::string_view key, const stored::Entry& entry, const Now& now) {
  v1::Entry described;
  described.mutable_key()->assign(key);
  described.set_revision(entry.revision());
  described.set_size(entry.size());
  if (entry.has_expires()) {
    *described.mutable_expire_time() = wire::to_proto(now.to_wall(expiry_of(entry)));
  }
  return described;
}

}  // namespace weir::core
