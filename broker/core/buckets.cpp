#include "broker/core/buckets.h"

#include <algorithm>

#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

/// An epoch is at least the time in milliseconds. So no revision repeats one that was never stored,
/// or that a restored backup lacks, and each still fits a double.
constexpr std::uint64_t revisions_per_epoch = 1000;

}  // namespace

Buckets::Buckets(Context& context, Catalog& catalog, Records& records)
    : context_(context),
      catalog_(catalog),
      records_(records),
      revision_(context.epoch * revisions_per_epoch) {}

void Buckets::restore(const storage::Record& record) {
  auto saved = keys::parse<stored::Bucket>(record.key, record.value);
  if (!catalog_.has_given(saved.id()) || find(saved.name()) != nullptr) {
    keys::throw_damage(record.key, "has an id or a name that is not its own");
  }
  revision_ = std::max(revision_, saved.revision());
  schedule(add(saved));
}

void Buckets::write_changes(storage::Batch& batch) {
  for (const BucketId id : std::exchange(changed_, {})) {
    if (const Bucket* changed = find(id)) {
      batch.put(keys::bucket(id), changed->saved().SerializeAsString());
    }
  }
}

Result<Bucket*> Buckets::create(const std::string& name, const v1::BucketSettings& settings) {
  if (Bucket* existing = find(name)) {
    return check_agreement("bucket", name, settings, existing->saved().settings()).map([&] {
      return existing;
    });
  }
  return check_new_name("bucket", name, by_name_.size())
      .and_then([&] { return complete(settings); })
      .map([&](v1::BucketSettings completed) {
        stored::Bucket saved;
        saved.set_id(catalog_.take_id());
        saved.set_name(name);
        *saved.mutable_settings() = std::move(completed);
        context_.journal.redefine().put(keys::bucket(BucketId{saved.id()}),
                                        saved.SerializeAsString());
        return &add(saved);
      });
}

Bucket& Buckets::add(const stored::Bucket& saved) {
  const BucketId id{saved.id()};
  Bucket& added = buckets_.try_emplace(id, context_, records_, saved).first->second;
  if (!added.name().empty()) {
    by_name_.emplace(added.name(), &added);
  }
  return added;
}

void Buckets::remove(Bucket& bucket) {
  context_.journal.redefine();
  watches_.dismiss(bucket.id(),
                   wire::make_error(v1::NAME_NOT_FOUND, fmt::format("bucket {} was deleted",
                                                                    wire::quote(bucket.name()))));
  unschedule(bucket);
  by_name_.erase(bucket.name());
  bucket.forget_name();
  if (bucket.persistent()) {
    changed_.insert(bucket.id());
    schedule(bucket);
  } else {
    forget(bucket);
  }
}

void Buckets::forget(Bucket& bucket) {
  unschedule(bucket);
  context_.journal.batch().erase(keys::bucket(bucket.id()));
  buckets_.erase(bucket.id());
}

Result<Bucket*> Buckets::bucket(std::string_view name) const {
  if (Bucket* found = find(name)) {
    return found;
  }
  return Catalog::not_found("bucket", name);
}

Bucket* Buckets::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Bucket* Buckets::find(BucketId id) {
  const auto found = buckets_.find(id);
  return found == buckets_.end() ? nullptr : &found->second;
}

v1::Bucket Buckets::describe(const Bucket& bucket) const {
  v1::Bucket described;
  described.set_name(bucket.name());
  *described.mutable_settings() = bucket.saved().settings();
  described.set_entries(bucket.saved().entries());
  described.set_bytes(bucket.saved().bytes());
  described.set_watchers(watches_.count(bucket.id()));
  return described;
}

void Buckets::put(Bucket& bucket, const Write& write, std::uint64_t revision) {
  const Duration ttl = write.ttl.value_or(wire::from_proto(bucket.saved().settings().ttl()));
  const Time expires = ttl == Duration(0) ? never : context_.now.time + ttl;
  if (expires < bucket.earliest_expiry()) {
    unschedule(bucket);
    timers_.emplace(expires, bucket.id());
  }
  const stored::Entry entry = bucket.put(write.key, write.value, revision, expires);
  note(bucket, v1::Change::PUT, write.key, entry, write.value);
}

void Buckets::erase(Bucket& bucket, std::string_view key, v1::Change::Kind why,
                    std::uint64_t revision) {
  if (bucket.erase(key, revision)) {
    stored::Entry gone;
    gone.set_revision(revision);
    note(bucket, why, key, gone, {});
  }
}

void Buckets::note(Bucket& bucket, v1::Change::Kind kind, std::string_view key,
                   const stored::Entry& entry, std::string_view value) {
  if (bucket.persistent()) {
    changed_.insert(bucket.id());
  }
  if (watches_.count(bucket.id()) != 0) {
    v1::Change change;
    change.set_kind(kind);
    *change.mutable_entry() = core::describe(key, entry, context_.now);
    change.mutable_entry()->mutable_value()->assign(value);
    watches_.note(bucket.id(), std::move(change));
  }
}

Time Buckets::chore_time(const Bucket& bucket) {
  return bucket.name().empty() ? Time() : bucket.earliest_expiry();
}

void Buckets::schedule(const Bucket& bucket) {
  if (const Time time = chore_time(bucket); time != never) {
    timers_.emplace(time, bucket.id());
  }
}

void Buckets::reschedule(Bucket& bucket, Time next) {
  unschedule(bucket);
  bucket.end_expiring(next);
  schedule(bucket);
}

Bucket* Buckets::next_chore() {
  return next_timer() <= context_.now.time ? find(timers_.extract(timers_.begin()).value().second)
                                           : nullptr;
}

}  // namespace weir::core
