#include "storage/rocksdb/snapshot.h"

#include <limits>
#include <utility>

#include "storage/rocksdb/format.h"

namespace weir::storage::rocks {
namespace {

class PinnedSnapshot final : public Snapshot {
 public:
  PinnedSnapshot(Database& database, std::shared_ptr<void> owner)
      : owner_(std::move(owner)), database_(database), pin_(database.pin()) {}
  ~PinnedSnapshot() override { database_.unpin(pin_); }

  Result<> read_catalogue() {
    const Range all{"", highest_key, std::numeric_limits<std::size_t>::max()};
    return database_.read(catalogue_id, {.range = all}, pin_)
        .and_then([&](const ReadResult& found) -> Result<> {
          for (const auto& [name, value] : found.page) {
            const auto record = decode_namespace(value, "namespace " + name);
            if (!record) {
              return tl::unexpected(record.error());
            }
            namespaces_.push_back({name, record->epoch, record->id});
          }
          return {};
        });
  }

  [[nodiscard]] const std::vector<Namespace>& namespaces() const override { return namespaces_; }

  Result<ReadResult> scan(const Namespace& space, Table table, const std::string& from,
                          std::size_t page_bytes) override {
    return database_.scan(space.id, table, from, page_bytes, pin_);
  }

  Result<std::optional<std::string>> payload(const Namespace& space,
                                             const std::string& key) override {
    return database_.read(space.id, {.keys = {{Table::payloads, key}}}, pin_)
        .map([](ReadResult found) { return std::move(found.values.front()); });
  }

 private:
  std::shared_ptr<void> owner_;
  Database& database_;
  Database::Pin pin_;
  std::vector<Namespace> namespaces_;
};

}  // namespace

Result<std::unique_ptr<Snapshot>> take_snapshot(Database& database, std::shared_ptr<void> owner) {
  auto snapshot = std::make_unique<PinnedSnapshot>(database, std::move(owner));
  return snapshot->read_catalogue().map(
      [&]() -> std::unique_ptr<Snapshot> { return std::move(snapshot); });
}

}  // namespace weir::storage::rocks
