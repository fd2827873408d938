#include "storage/rocksdb/database.h"

#include <absl/cleanup/cleanup.h>
#include <rocksdb/metadata.h>
#include <rocksdb/snapshot.h>
#include <rocksdb/write_batch.h>

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "storage/rocksdb/blame.h"
#include "storage/rocksdb/failure.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/log_marks.h"
#include "storage/rocksdb/log_recycling.h"
#include "storage/rocksdb/options.h"
#include "storage/rocksdb/reclaimer.h"

namespace weir::storage::rocks {
namespace {

/// At least what a `WriteBatch` needs, so that it never copies its payloads to grow.
std::size_t encoded_bytes(std::span<const Database::Part> parts) {
  constexpr std::size_t framing_bytes = 32;
  std::size_t bytes = framing_bytes;
  for (const auto& part : parts) {
    if (part.batch == nullptr) {
      continue;
    }
    for (const auto& write : part.batch->writes) {
      bytes += framing_bytes + write.key.size() + (write.value ? write.value->size() : 0);
    }
  }
  return bytes;
}

std::unique_ptr<rocksdb::Env> adapt(const rocksdb::Env& env, const std::filesystem::path& folder,
                                    const LogChain& chain) {
  return rocksdb::NewCompositeEnv(noting_reads(recycling_logs(env.GetFileSystem(), folder, chain)));
}

}  // namespace

/// One opening of the database.
struct Database::Instance {
  std::unique_ptr<rocksdb::DB> db;
  std::vector<std::unique_ptr<rocksdb::ColumnFamilyHandle>> families;
  std::map<Pin, rocksdb::ManagedSnapshot> pins;
  std::optional<Reclaimer> reclaimer;

  static Result<std::unique_ptr<Instance>> open(const std::filesystem::path& folder,
                                                const rocksdb::DBOptions& options, Access access) {
    rocksdb::DB* opened = nullptr;
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    const auto status =
        access == Access::read_only
            ? rocksdb::DB::OpenForReadOnly(options, folder, column_families(), &handles, &opened)
            : rocksdb::DB::Open(options, folder, column_families(), &handles, &opened);
    return check(blame(status), folder).and_then([&] {
      auto instance = std::make_unique<Instance>();
      instance->db.reset(opened);
      for (auto* handle : handles) {
        instance->families.emplace_back(handle);
      }
      return check(instance->find_blob_files(folder), folder).map([&] {
        if (access == Access::read_write) {
          instance->reclaimer.emplace(*opened, *instance->family(Table::records),
                                      *instance->family(Table::payloads));
        }
        return std::move(instance);
      });
    });
  }

  /// RocksDB looks for its tables as it opens, but for a blob file only when it reads it.
  [[nodiscard]] rocksdb::Status find_blob_files(const std::filesystem::path& folder) const {
    // A compaction may be under way already.
    db->DisableFileDeletions().PermitUncheckedError();
    const absl::Cleanup resume = [&] { db->EnableFileDeletions().PermitUncheckedError(); };
    rocksdb::ColumnFamilyMetaData payloads;
    db->GetColumnFamilyMetaData(family(Table::payloads), &payloads);
    for (const auto& blobs : payloads.blob_files) {
      const auto path = folder / std::filesystem::path(blobs.blob_file_name).filename();
      if (std::error_code error; file_size(path, error) != blobs.blob_file_size) {
        return rocksdb::Status::Corruption(path.string(),
                                           error ? error.message() : "its size has changed");
      }
    }
    return rocksdb::Status::OK();
  }

  [[nodiscard]] rocksdb::ColumnFamilyHandle* family(Table table) const {
    return families[static_cast<std::size_t>(table)].get();
  }

  rocksdb::Status add_writes(rocksdb::WriteBatch& batch, const Part& part) const {
    std::string stored = stored_key(part.namespace_id, "");
    const std::size_t prefix_bytes = stored.size();
    for (const auto& [table, key, value] : part.batch->writes) {
      stored.resize(prefix_bytes);
      stored.append(key);
      auto status =
          value ? batch.Put(family(table), stored, *value) : batch.Delete(family(table), stored);
      if (!status.ok()) {
        return status;
      }
    }
    return rocksdb::Status::OK();
  }

  rocksdb::Status add_erasure(rocksdb::WriteBatch& batch, std::uint32_t namespace_id) const {
    for (const auto& each : families) {
      auto status = batch.DeleteRange(each.get(), stored_key(namespace_id, ""),
                                      stored_key(namespace_id + 1, ""));
      if (!status.ok()) {
        return status;
      }
    }
    return rocksdb::Status::OK();
  }

  [[nodiscard]] rocksdb::Status write(std::span<const Part> parts) const {
    rocksdb::WriteBatch batch(encoded_bytes(parts));
    for (const auto& part : parts) {
      auto status =
          part.batch != nullptr ? add_writes(batch, part) : add_erasure(batch, part.namespace_id);
      if (!status.ok()) {
        return status;
      }
    }
    // Not manual_wal_flush with SyncWAL(), which would show readers what is not yet durable.
    rocksdb::WriteOptions options;
    options.sync = true;
    return db->Write(options, &batch);
  }

  rocksdb::Status get(const rocksdb::ReadOptions& options, std::uint32_t namespace_id,
                      const std::vector<Key>& keys, ReadResult& result) const {
    result.values.reserve(keys.size());
    for (const auto& [table, key] : keys) {
      auto& value = result.values.emplace_back(std::in_place);
      auto status = db->Get(options, family(table), stored_key(namespace_id, key), &*value);
      if (status.IsNotFound()) {
        value.reset();
      } else if (!status.ok()) {
        return status;
      }
    }
    return rocksdb::Status::OK();
  }

  rocksdb::Status scan(rocksdb::ReadOptions options, Table table, const Range& stored,
                       ReadResult& result) const {
    // Without a bound the iterator would wade through the tombstones beyond the range.
    const rocksdb::Slice bound(stored.to);
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> cursor(db->NewIterator(options, family(table)));
    std::size_t bytes = 0;
    for (cursor->Seek(stored.from); cursor->Valid(); cursor->Next()) {
      const auto key = without_namespace(cursor->key().ToStringView());
      result.page.push_back({std::string(key), cursor->value().ToString()});
      bytes += key.size() + cursor->value().size();
      if (bytes >= stored.page_bytes) {
        result.more = true;
        break;
      }
    }
    // An iterator that meets an error looks like one that has reached the end.
    return cursor->status();
  }
};

Result<> Database::create(const std::filesystem::path& folder, rocksdb::Env& env) {
  const LogChain chain;
  const auto adapted = adapt(env, folder, chain);
  auto options = database_options(*adapted);
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  return check(rocksdb::DestroyDB(folder, {options, {}}), folder)
      .and_then([&] { return Instance::open(folder, options, Access::read_write); })
      .map([](const auto&) {});
}

void Database::destroy(const std::filesystem::path& folder) {
  remove_spare_log(folder);
  rocksdb::Env::Default()->DeleteFile(folder / marks_name).PermitUncheckedError();
  rocksdb::DestroyDB(folder, {}).PermitUncheckedError();
}

Database::Database(std::filesystem::path folder, rocksdb::Env& env, Access access)
    : folder_(std::move(folder)),
      access_(access),
      env_(adapt(env, folder_, chain_)),
      health_(fail(Failure::Kind::unknown, "storage in {} is not open", folder_.string())),
      instance_(tl::unexpected(health_.error())) {}

Database::~Database() {
  if (health_ && access_ == Access::read_write) {
    // Spares the next start from replaying the log, which is all that a failure here would cost.
    const auto& instance = **instance_;
    instance.db->Flush({}, {instance.family(Table::records), instance.family(Table::payloads)})
        .PermitUncheckedError();
  }
}

Result<> Database::ensure_open() {
  if (!health_) {
    const std::unique_lock lock(replacing_);
    instance_ = nullptr;
    auto options = database_options(*env_);
    options.wal_filter = &chain_;
    // A read-only database aborts when it puts off the clean-up after an iterator.
    options.avoid_unnecessary_blocking_io &= access_ == Access::read_write;
    instance_ = Instance::open(folder_, options, access_);
    health_ = instance_.map([](const auto&) {});
  }
  return health_;
}

Result<> Database::write(std::span<const Part> parts) {
  if (health_) {
    health_ = check((*instance_)->write(parts), folder_);
    (*instance_)->reclaimer->note_write();
  }
  return health_;
}

template <typename Look>
Result<ReadResult> Database::look_at(Pin pin, const Look& look) {
  const std::shared_lock lock(replacing_);
  return instance_.and_then([&](const auto& instance) -> Result<ReadResult> {
    std::optional<rocksdb::ManagedSnapshot> now;
    rocksdb::ReadOptions options;
    if (pin == Pin::now) {
      options.snapshot = now.emplace(instance->db.get()).snapshot();
    } else if (const auto found = instance->pins.find(pin); found != instance->pins.end()) {
      options.snapshot = found->second.snapshot();
      options.fill_cache = false;
    } else {
      return fail(Failure::Kind::unknown, "storage in {} failed meanwhile", folder_.string());
    }
    ReadResult result;
    return check(blame(look(*instance, options, result)), folder_).map([&] {
      return std::move(result);
    });
  });
}

Result<ReadResult> Database::read(std::uint32_t namespace_id, const Read& read, Pin pin) {
  return look_at(pin, [&](const Instance& instance, const auto& options, ReadResult& result) {
    auto status = instance.get(options, namespace_id, read.keys, result);
    if (const auto& range = read.range; status.ok() && range && range->from < range->to) {
      const Range stored{stored_key(namespace_id, range->from), stored_key(namespace_id, range->to),
                         range->page_bytes};
      status = instance.scan(options, Table::records, stored, result);
    }
    return status;
  });
}

Result<ReadResult> Database::scan(std::uint32_t namespace_id, Table table, const std::string& from,
                                  std::size_t page_bytes, Pin pin) {
  const Range stored{stored_key(namespace_id, from), stored_key(namespace_id + 1, ""), page_bytes};
  return look_at(pin, [&](const Instance& instance, const auto& options, ReadResult& result) {
    return instance.scan(options, table, stored, result);
  });
}

Database::Pin Database::pin() {
  const std::unique_lock lock(replacing_);
  const Pin pin{++last_pin_};
  instance_.map([&](const auto& instance) { instance->pins.emplace(pin, instance->db.get()); });
  return pin;
}

void Database::unpin(Pin pin) {
  const std::unique_lock lock(replacing_);
  instance_.map([&](const auto& instance) {
    // What was erased meanwhile can only now be compacted away.
    if (instance->pins.erase(pin) != 0 && instance->reclaimer) {
      instance->reclaimer->note_write();
    }
  });
}

Result<> Database::verify_tables() {
  const auto verify = [](const Instance& instance, const auto&, ReadResult&) {
    return instance.db->VerifyChecksum();
  };
  return look_at(Pin::now, verify).map([](const ReadResult&) {});
}

}  // namespace weir::storage::rocks
