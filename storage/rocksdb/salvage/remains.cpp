#include <absl/container/btree_map.h>
#include <fmt/core.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "storage/rocksdb/big_endian.h"
#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/failure.h"
#include "storage/rocksdb/folder.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/log_marks.h"
#include "storage/rocksdb/offline.h"
#include "storage/rocksdb/salvage/files.h"

namespace weir::storage {
namespace rocks {
namespace {

using Path = std::filesystem::path;

/// Pages that the disk cannot read come as zeros, which no checksum accepts.
Result<std::string> read_despite_errors(const Path& path, std::size_t offset, std::size_t size) {
  constexpr std::size_t sector_bytes = 4096;
  std::unique_ptr<rocksdb::RandomAccessFile> file;
  return check(rocksdb::Env::Default()->NewRandomAccessFile(path, &file, {}), path).map([&] {
    std::string bytes(size, '\0');
    rocksdb::Slice ignored;
    if (!file->Read(offset, size, &ignored, bytes.data()).ok()) {
      for (std::size_t at = 0; at < size; at += sector_bytes) {
        file->Read(offset + at, std::min(sector_bytes, size - at), &ignored, bytes.data() + at)
            .PermitUncheckedError();
      }
    }
    return bytes;
  });
}

/// The newest version of each key in any of a folder's files.
class Remains final : public Snapshot {
 public:
  explicit Remains(std::unique_ptr<Folder> folder) : folder_(std::move(folder)) {}

  Result<> gather(std::vector<std::string>& damage) {
    std::vector<std::string> names;
    Result<> gathered =
        check(rocksdb::Env::Default()->GetChildren(folder_->path(), &names), folder_->path());
    std::ranges::sort(names);
    for (auto name = names.begin(); gathered && name != names.end(); ++name) {
      gathered = gather_file(folder_->path() / *name, damage);
    }
    return gathered.and_then([&]() -> Result<> {
      if (keys(Table::records).empty() && keys(Table::payloads).empty()) {
        return fail(Failure::Kind::foreign, "{} holds nothing that Weir stored and can read",
                    folder_->path().string());
      }
      drop_erased();
      return name_namespaces(damage);
    });
  }

  [[nodiscard]] const std::vector<Namespace>& namespaces() const override { return namespaces_; }

  Result<ReadResult> scan(const Namespace& space, Table table, const std::string& from,
                          std::size_t page_bytes) override {
    ReadResult result;
    const auto end = keys(table).lower_bound(stored_key(space.id + 1, ""));
    std::size_t bytes = 0;
    for (auto next = keys(table).lower_bound(stored_key(space.id, from));
         next != end && !result.more; ++next) {
      auto value = value_of(next->first, &next->second);
      if (!value) {
        return tl::unexpected(value.error());
      }
      if (*value) {
        bytes += next->first.size() + (*value)->size();
        result.page.push_back({std::string(without_namespace(next->first)), std::move(**value)});
        result.more = bytes >= page_bytes;
      }
    }
    return result;
  }

  /// Also finds one whose key was in a lost table. A scan cannot tell those from erased ones.
  Result<std::optional<std::string>> payload(const Namespace& space,
                                             const std::string& key) override {
    const std::string stored = stored_key(space.id, key);
    const auto found = keys(Table::payloads).find(stored);
    return value_of(stored, found == keys(Table::payloads).end() ? nullptr : &found->second);
  }

 private:
  struct Newest {
    std::uint64_t sequence = 0;
    Version::Kind kind = Version::Kind::erased;
    std::string value;
  };
  struct Blob {
    std::shared_ptr<const Path> file;
    std::size_t offset = 0;
    std::size_t size = 0;
    std::uint32_t checksum = 0;
  };
  using Keys = absl::btree_map<std::string, Newest>;

  Keys& keys(Table table) { return keys_[static_cast<std::size_t>(table)]; }

  Result<> gather_file(const Path& path, std::vector<std::string>& damage) {
    const std::uint64_t log = log_number(path);
    if (log == 0 && path.extension() != ".sst" && path.extension() != ".blob") {
      return {};
    }
    std::uint64_t size = 0;
    const auto read = check(rocksdb::Env::Default()->GetFileSize(path, &size), path).and_then([&] {
      return read_despite_errors(path, 0, size);
    });
    return read.map([&](std::string_view bytes) {
      const auto file = std::make_shared<const Path>(path);
      const Findings findings{
          [&](const Version& version) { note(version); },
          [&](std::string_view key, std::string_view value) {
            blobs_[std::string(key)] = {file, static_cast<std::size_t>(value.data() - bytes.data()),
                                        value.size(), crc32c(value)};
          },
          [&](std::size_t from, std::size_t to) {
            damage.push_back(
                fmt::format("{} cannot be read from byte {} {}", path.filename().string(), from,
                            to >= bytes.size() ? "on" : fmt::format("to byte {}", to)));
          }};
      if (log != 0) {
        read_log_file(bytes, log, marked_as_synced(log), findings);
      } else if (path.extension() == ".sst") {
        read_table_file(bytes, findings);
      } else {
        read_blob_file(bytes, findings);
      }
    });
  }

  [[nodiscard]] std::uint64_t marked_as_synced(std::uint64_t log) const {
    const auto marks = read_marks(*rocksdb::FileSystem::Default(), folder_->path());
    const auto mark = std::ranges::find(marks, log, &LogMark::number);
    return mark == marks.end() ? 0 : mark->synced;
  }

  void note(const Version& version) {
    // Only whole namespaces are erased by range, and their ids never come again.
    if (version.kind == Version::Kind::erased_up_to_value) {
      erased_namespaces_.insert(namespace_of(version.key));
    } else if (Newest& newest = keys(version.table)[std::string(version.key)];
               version.sequence >= newest.sequence) {
      newest = {version.sequence, version.kind, std::string(version.value)};
    }
  }

  static std::uint32_t namespace_of(std::string_view stored) {
    std::uint32_t id = 0;
    return take(stored, id) ? id : catalogue_id;
  }

  void drop_erased() {
    for (Keys& table : keys_) {
      absl::erase_if(table, [&](const auto& entry) {
        return entry.second.kind == Version::Kind::erased ||
               erased_namespaces_.contains(namespace_of(entry.first));
      });
    }
  }

  Result<> name_namespaces(std::vector<std::string>& damage) {
    std::set<std::uint32_t> nameless;
    for (const Keys& table : keys_) {
      for (const auto& [key, newest] : table) {
        nameless.insert(namespace_of(key));
      }
    }
    nameless.erase(catalogue_id);
    const auto catalogue = scan({.id = catalogue_id}, Table::records, "", SIZE_MAX);
    for (const auto& [name, value] : catalogue.value().page) {
      const auto record = decode_namespace(value, "namespace " + name);
      if (!record) {
        return tl::unexpected(record.error());
      }
      if (name != highest_key && !erased_namespaces_.contains(record->id)) {
        namespaces_.push_back({name, record->epoch, record->id});
        nameless.erase(record->id);
      }
    }
    for (const std::uint32_t id : nameless) {
      std::string name = fmt::format("salvaged-{}", id);
      while (std::ranges::count(namespaces_, name, &Namespace::name) != 0) {
        name += '_';
      }
      damage.push_back(fmt::format("a namespace has lost its name, and is now {}", name));
      namespaces_.push_back({name, 0, id});
    }
    return {};
  }

  Result<std::optional<std::string>> value_of(const std::string& stored, const Newest* newest) {
    if (newest != nullptr && newest->kind == Version::Kind::value) {
      return newest->value;
    }
    const auto blob = blobs_.find(stored);
    if (blob == blobs_.end()) {
      return std::nullopt;
    }
    const Blob& place = blob->second;
    // A failing disk may not give the same bytes twice.
    return read_despite_errors(*place.file, place.offset, place.size).map([&](std::string bytes) {
      return crc32c(bytes) == place.checksum ? std::optional(std::move(bytes)) : std::nullopt;
    });
  }

  std::unique_ptr<Folder> folder_;
  std::array<Keys, 2> keys_;
  /// A payload never changes, so any sound copy of it will do.
  absl::btree_map<std::string, Blob> blobs_;
  std::set<std::uint32_t> erased_namespaces_;
  std::vector<Namespace> namespaces_;
};

}  // namespace
}  // namespace rocks

Result<std::unique_ptr<Snapshot>> salvage_rocksdb(const std::filesystem::path& folder,
                                                  std::vector<std::string>& damage) {
  return rocks::Folder::claim_to_read(folder).and_then([&](auto claimed) {
    auto remains = std::make_unique<rocks::Remains>(std::move(claimed));
    return remains->gather(damage).map(
        [&]() -> std::unique_ptr<Snapshot> { return std::move(remains); });
  });
}

}  // namespace weir::storage
