#include "storage/rocksdb/committer.h"

#include <array>

#include "storage/rocksdb/failure.h"

namespace weir::storage::rocks {
namespace {

/// Past this size a shared sync saves nothing, and only delays the first commit in it.
constexpr std::size_t full_group_bytes = std::size_t{4} << 20;

std::size_t bytes_in(const Batch& batch) {
  std::size_t bytes = 0;
  for (const auto& write : batch.writes) {
    bytes += write.key.size() + (write.value ? write.value->size() : 0);
  }
  return bytes;
}

}  // namespace

Committer::Committer(Database& database, Reserve& reserve)
    : database_(database), reserve_(reserve), space_([&reserve] { return reserve.disk(); }) {}

void Committer::run(std::span<Job> jobs) {
  for (auto& job : jobs) {
    if (auto* commit = std::get_if<Commit>(&job)) {
      group_.push_back(commit);
      group_bytes_ += bytes_in(commit->batch);
      if (group_bytes_ >= full_group_bytes) {
        commit_group();
      }
      continue;
    }
    commit_group();
    if (const auto* acquiring = std::get_if<Acquire>(&job)) {
      acquiring->done(acquire(acquiring->name));
    } else if (const auto* erasing = std::get_if<Erase>(&job)) {
      erasing->done(erase(erasing->name));
    } else {
      std::get<List>(job).done(
          database_.ensure_open().and_then([&] { return catalogue_.names(); }));
    }
  }
  commit_group();
}

Result<Ownership> Committer::acquire(const std::string& name) {
  const auto record =
      database_.ensure_open().and_then([&] { return catalogue_.next_record(name); });
  if (!record) {
    return tl::unexpected(record.error());
  }
  Batch catalogue;
  catalogue.put(name, encode(*record));
  const Database::Part part{catalogue_id, &catalogue};
  // Even a write that fails may have raised the epoch, so the last owner is shut out either way.
  auto& acquired = namespaces_[record->id] = {name, *record, database_.write({&part, 1})};
  return acquired.health.map([&] { return Ownership{record->id, record->epoch}; });
}

Result<> Committer::erase(const std::string& name) {
  const auto found = database_.ensure_open().and_then([&] { return catalogue_.find(name); });
  if (!found || !*found) {
    return found.map([](const auto&) {});
  }
  const std::uint32_t id = (*found)->id;
  // Even a write that fails may have erased it, so its owner is shut out either way.
  namespaces_.erase(id);
  return catalogue_.erasure_of(name).and_then([&](const Batch& catalogue) {
    const std::array<Database::Part, 2> parts{{{catalogue_id, &catalogue}, {id, nullptr}}};
    return database_.write(parts);
  });
}

Result<Committer::Namespace*> Committer::admit(Ownership owner) {
  const auto found = namespaces_.find(owner.namespace_id);
  if (found == namespaces_.end() || found->second.record.epoch != owner.epoch) {
    return fail(Failure::Kind::fenced, "namespace {} in {} is no longer owned by epoch {}",
                owner.namespace_id, database_.folder().string(), owner.epoch);
  }
  return found->second.health.map([&] { return &found->second; });
}

Result<> Committer::write_group(std::span<const Database::Part> parts) {
  // It goes to the log and then to a table. Were it to use up the reserve, nothing could drain.
  if (group_bytes_ >= full_group_bytes && !reserve_.can_spare(2 * group_bytes_)) {
    return fail(Failure::Kind::unknown,
                "the disk that holds {} has no room for a commit of {} bytes; free some space",
                database_.folder().string(), group_bytes_);
  }
  return database_.write(parts);
}

void Committer::commit_group() {
  if (group_.empty()) {
    return;
  }
  std::vector<Database::Part> parts;
  Batch catalogue;
  for (const auto* commit : group_) {
    const auto admitted = admit(commit->owner);
    if (admitted && !commit->batch.writes.empty()) {
      auto& record = (*admitted)->record;
      ++record.commit_number;
      catalogue.put((*admitted)->name, encode(record));
      parts.push_back({record.id, &commit->batch});
    }
  }
  if (!parts.empty()) {
    parts.push_back({catalogue_id, &catalogue});
    if (const auto written = write_group(parts); !written) {
      parts.pop_back();
      for (const auto& part : parts) {
        namespaces_.at(part.namespace_id).health = written;
      }
    }
  }
  const bool reserve_whole = reserve_.grow(group_bytes_);
  const Committed committed{.space_low = space_.low_after(group_bytes_, SpaceGauge::Clock::now()) ||
                                         !reserve_whole};
  for (const auto* commit : group_) {
    commit->done(admit(commit->owner).map([&](const Namespace*) { return committed; }));
  }
  group_.clear();
  group_bytes_ = 0;
}

}  // namespace weir::storage::rocks
