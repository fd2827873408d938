#include "storage/rocksdb/database.h"

#include <rocksdb/snapshot.h>
#include <rocksdb/write_batch.h>

#include <mutex>
#include <optional>
#include <utility>

#include "storage/rocksdb/blame.h"
#include "storage/rocksdb/failure.h"
#include "storage/rocksdb/format.h"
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

std::unique_ptr<rocksdb::Env> adapt(const rocksdb::Env& env, const std::filesystem::path& folder) {
  return rocksdb::NewCompositeEnv(noting_reads(recycling_logs(env.GetFileSystem(), folder)));
}

}  // namespace

/// One opening of the database.
struct Database::Instance {
  std::unique_ptr<rocksdb::DB> db;
  std::vector<std::unique_ptr<rocksdb::ColumnFamilyHandle>> families;
  std::optional<Reclaimer> reclaimer;

  static Result<std::unique_ptr<Instance>> open(const std::filesystem::path& folder,
                                                const rocksdb::DBOptions& options) {
    rocksdb::DB* opened = nullptr;
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    const auto status = rocksdb::DB::Open(options, folder, column_families(), &handles, &opened);
    return check(blame(status), folder).map([&] {
      auto instance = std::make_unique<Instance>();
      instance->db.reset(opened);
      for (auto* handle : handles) {
        instance->families.emplace_back(handle);
      }
      instance->reclaimer.emplace(*opened, *instance->family(Table::records),
                                  *instance->family(Table::payloads));
      return instance;
    });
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

  rocksdb::Status scan(rocksdb::ReadOptions options, std::uint32_t namespace_id, const Range& range,
                       ReadResult& result) const {
    // Without a bound the iterator would wade through the tombstones beyond the range.
    const auto end = stored_key(namespace_id, range.to);
    const rocksdb::Slice bound(end);
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> cursor(
        db->NewIterator(options, family(Table::records)));
    std::size_t bytes = 0;
    for (cursor->Seek(stored_key(namespace_id, range.from)); cursor->Valid(); cursor->Next()) {
      const auto key = without_namespace(cursor->key().ToStringView());
      result.page.push_back({std::string(key), cursor->value().ToString()});
      bytes += key.size() + cursor->value().size();
      if (bytes >= range.page_bytes) {
        result.more = true;
        break;
      }
    }
    // An iterator that meets an error looks like one that has reached the end.
    return cursor->status();
  }
};

Result<> Database::create(const std::filesystem::path& folder, rocksdb::Env& env) {
  const auto adapted = adapt(env, folder);
  auto options = database_options(*adapted);
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  return check(rocksdb::DestroyDB(folder, {options, {}}), folder)
      .and_then([&] { return Instance::open(folder, options); })
      .map([](const auto&) {});
}

Database::Database(std::filesystem::path folder, rocksdb::Env& env)
    : folder_(std::move(folder)),
      env_(adapt(env, folder_)),
      health_(fail(Failure::Kind::unknown, "storage in {} is not open", folder_.string())),
      instance_(tl::unexpected(health_.error())) {}

Database::~Database() {
  if (health_) {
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
    instance_ = Instance::open(folder_, database_options(*env_));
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

Result<ReadResult> Database::read(std::uint32_t namespace_id, const Read& read) {
  const std::shared_lock lock(replacing_);
  return instance_.and_then([&](const auto& instance) {
    rocksdb::ManagedSnapshot snapshot(instance->db.get());
    rocksdb::ReadOptions options;
    options.snapshot = snapshot.snapshot();
    ReadResult result;
    auto status = instance->get(options, namespace_id, read.keys, result);
    if (status.ok() && read.range && read.range->from < read.range->to) {
      status = instance->scan(options, namespace_id, *read.range, result);
    }
    return check(blame(status), folder_).map([&] { return std::move(result); });
  });
}

}  // namespace weir::storage::rocks
