#include "storage/rocksdb/offline.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "storage/rocksdb/database.h"
#include "storage/rocksdb/folder.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/log_recycling.h"
#include "storage/rocksdb/options.h"
#include "storage/rocksdb/snapshot.h"

namespace weir::storage {
namespace rocks {
namespace {

struct Inspected {
  explicit Inspected(std::unique_ptr<Folder> claimed) : folder(std::move(claimed)) {}

  std::unique_ptr<Folder> folder;
  Database database{folder->path(), *rocksdb::Env::Default(), Database::Access::read_only};
};

class RocksDraft final : public Draft {
 public:
  explicit RocksDraft(std::unique_ptr<Folder> folder) : folder_(std::move(folder)) {}

  ~RocksDraft() override {
    database_.reset();
    if (!finished_) {
      folder_->abandon_copy(env_);
    }
  }

  Result<> open() {
    return Database::create(folder_->path(), env_).and_then([&] {
      return database_.emplace(folder_->path(), env_).ensure_open();
    });
  }

  Result<> add(const Snapshot::Namespace& space, Batch batch) override {
    const auto next_id = static_cast<std::uint32_t>(catalogue_id + 1 + ids_.size());
    const auto [found, added] = ids_.try_emplace(space.name, next_id);
    if (added) {
      Batch entry;
      entry.put(space.name, encode(NamespaceRecord{.id = next_id, .epoch = space.epoch}));
      unwritten_.emplace_back(catalogue_id, std::move(entry));
    }
    for (const Batch::Write& write : batch.writes) {
      unwritten_bytes_ += write.key.size() + (write.value ? write.value->size() : 0);
    }
    if (!batch.writes.empty()) {
      unwritten_.emplace_back(found->second, std::move(batch));
    }
    return unwritten_bytes_ < 4 * mebibyte ? Result<>() : write();
  }

  Result<> finish() override {
    return write()
        .and_then([&] {
          database_.reset();
          remove_spare_log(folder_->path());
          return folder_->finish_copy(env_);
        })
        .map([&] { finished_ = true; });
  }

 private:
  Result<> write() {
    std::vector<Database::Part> parts;
    parts.reserve(unwritten_.size());
    for (const auto& [id, batch] : unwritten_) {
      parts.push_back({id, &batch});
    }
    Result<> written = database_->write(parts);
    unwritten_.clear();
    unwritten_bytes_ = 0;
    return written;
  }

  rocksdb::Env& env_ = *rocksdb::Env::Default();
  std::unique_ptr<Folder> folder_;
  std::optional<Database> database_;
  std::map<std::string, std::uint32_t> ids_;
  std::vector<std::pair<std::uint32_t, Batch>> unwritten_;
  std::size_t unwritten_bytes_ = 0;
  bool finished_ = false;
};

}  // namespace
}  // namespace rocks

Result<std::unique_ptr<Snapshot>> inspect_rocksdb(const std::filesystem::path& folder) {
  return rocks::Folder::claim_to_read(folder).and_then([](auto claimed) {
    const auto inspected = std::make_shared<rocks::Inspected>(std::move(claimed));
    rocks::Database& database = inspected->database;
    return inspected->folder->recognise(*rocksdb::Env::Default())
        .and_then([&] { return database.ensure_open(); })
        .and_then([&] { return database.verify_tables(); })
        .and_then([&] { return rocks::take_snapshot(database, inspected); });
  });
}

Result<std::unique_ptr<Draft>> Draft::start(const std::filesystem::path& folder) {
  return rocks::Folder::claim_for_copy(folder, *rocksdb::Env::Default()).and_then([](auto claimed) {
    auto draft = std::make_unique<rocks::RocksDraft>(std::move(claimed));
    return draft->open().map([&]() -> std::unique_ptr<Draft> { return std::move(draft); });
  });
}

}  // namespace weir::storage
