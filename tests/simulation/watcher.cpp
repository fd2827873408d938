#include "tests/simulation/watcher.h"

#include "tests/simulation/bucket.h"

namespace weir::simulation {

Watcher::Watcher(v1::WatchRequest request, const Bucket& bucket, Time now)
    : request_(std::move(request)), began_(now) {
  for (const auto& [key, entry] : bucket.entries) {
    if (entry.value && key.starts_with(request_.prefix())) {
      present_[key] = entry.expires;
    }
  }
}

void Watcher::expect(const std::string& key, const Entry& entry) {
  if (key.starts_with(request_.prefix())) {
    expected_.emplace_back(key, entry);
  }
}

void Watcher::tell(const core::Changed& changed, const Now& now, Revision durable, Trace& trace) {
  require(changed.prefix == request_.prefix() && changed.keys_only == request_.keys_only(),
          "a watcher is sent what another asked for");
  for (const v1::Change& change : *changed.changes) {
    if (!changed.has(change)) {
      continue;
    }
    const std::string& key = change.entry().key();
    trace.reach("watcher told " + v1::Change::Kind_Name(change.kind()));
    require(std::exchange(revision_, change.entry().revision()) <= change.entry().revision(),
            "a watcher's revisions fall");
    if (change.kind() == v1::Change::EXPIRED) {
      const auto gone = present_.extract(key);
      require(gone && gone.mapped() <= now.time, "a watcher is wrongly told that {} expired", key);
    } else {
      tell_write(change, now, durable);
    }
  }
}

void Watcher::tell_write(const v1::Change& change, const Now& now, Revision durable) {
  skip_idle_erasures(change);
  const v1::Entry& told = change.entry();
  require(!expected_.empty(), "a watcher is told of a write to {} that was not made", told.key());
  const auto [key, entry] = expected_.front();
  expected_.pop_front();
  require(told.key() == key && told.revision() == entry.revision &&
              change.kind() == (entry.value ? v1::Change::PUT : v1::Change::ERASED),
          "a watcher should be told of {} at {}", key, entry.revision);
  require(entry.needs <= durable, "a watcher is told of {} before its commit", key);
  if (entry.value) {
    check_entry(told, entry, now);
    require(told.value() == *entry.value, "a watcher is told another value of {}", key);
    present_[key] = entry.expires;
  } else {
    present_.erase(key);
  }
}

void Watcher::skip_idle_erasures(const v1::Change& next) {
  for (; !expected_.empty(); expected_.pop_front()) {
    const auto& [key, entry] = expected_.front();
    const bool is_next = next.entry().key() == key && next.entry().revision() == entry.revision;
    if (entry.value || (present_.contains(key) && (is_next || present_.at(key) > began_))) {
      return;
    }
    present_.erase(key);
  }
}

void Watcher::check_told_all(Time now) {
  if (!ended) {
    skip_idle_erasures({});
    require(expected_.empty(), "a watcher is never told of a write");
    for (const auto& [key, expires] : present_) {
      require(expires > now || expires <= began_, "a watcher is never told that {} expired", key);
    }
  }
}

}  // namespace weir::simulation
