#include <algorithm>

#include "tests/simulation/model.h"

namespace weir::simulation {

using WriteAction = core::Write::Action;

Refusal Model::apply(const v1::DeleteBucketRequest& request) {
  const auto deleted = state.buckets.extract(request.name());
  if (!deleted) {
    return v1::NAME_NOT_FOUND;
  }
  trace_.reach(deleted.mapped().entries.empty() ? "empty bucket deleted" : "bucket deleted");
  for (auto& [caller, watcher] : watchers) {
    if (watcher.watches(request.name())) {
      watcher.ended = true;
      dismissed_.emplace_back(caller, v1::NAME_NOT_FOUND);
    }
  }
  redefine();
  return {};
}

Entry Model::entry_for(const core::Write& write) const {
  const auto bucket = state.buckets.find(std::string(write.bucket));
  return bucket == state.buckets.end() ? Entry() : bucket->second.find(std::string(write.key));
}

Model::Prospect Model::consider(const core::Write& write) const {
  const auto bucket = state.buckets.find(std::string(write.bucket));
  if (bucket == state.buckets.end()) {
    return {{v1::NAME_NOT_FOUND}};
  }
  const Entry entry = entry_for(write);
  const bool lives = entry.lives(now_.time);
  if (write.if_revision && *write.if_revision != (lives ? entry.revision : 0)) {
    return {{v1::CONDITION_FAILED}};
  }
  const bool puts = write.action == WriteAction::put;
  const bool transient = bucket->second.settings.transient();
  return {.persistent = !transient && (puts || (write.action == WriteAction::erase && lives)),
          .transient = transient && puts};
}

void Model::write(const std::vector<core::Write>& writes, std::uint64_t number, Revision revision) {
  require(number > (writes_.empty() ? 0 : writes_.rbegin()->first), "a revision does not rise");
  writes_[number] = revision;
  for (const core::Write& write : writes) {
    const std::string name(write.bucket);
    const std::string key(write.key);
    Bucket& bucket = state.buckets.at(name);
    const Entry old = bucket.find(key);
    if (write.if_revision) {
      trace_.reach(old.value && !old.lives(now_.time) ? "expired key is absent"
                                                      : "condition holds");
    }
    if (write.action == WriteAction::check || (write.action == WriteAction::erase && !old.value)) {
      continue;
    }
    Entry entry{.revision = number, .needs = revision};
    if (write.action == WriteAction::put) {
      const Duration ttl = write.ttl.value_or(wire::from_proto(bucket.settings.ttl()));
      entry.value = std::make_shared<const std::string>(write.value);
      entry.expires = ttl == Duration(0) ? core::never : now_.time + ttl;
    }
    for (auto& [caller, watcher] : watchers) {
      if (watcher.watches(name)) {
        watcher.expect(key, entry);
      }
    }
    if (entry.value || old.lives(now_.time)) {
      bucket.entries[key] = entry;
    } else {
      // It was absent already, so nobody need wait to be shown that.
      bucket.entries[key] = {.revision = number};
    }
  }
}

std::size_t Model::watchers_of(const std::string& bucket) const {
  return std::ranges::count_if(watchers,
                               [&](const auto& each) { return each.second.watches(bucket); });
}

}  // namespace weir::simulation
