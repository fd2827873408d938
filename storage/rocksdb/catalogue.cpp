#include "storage/rocksdb/catalogue.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "storage/rocksdb/failure.h"

namespace weir::storage::rocks {
namespace {

Result<NamespaceRecord> decode(const Database& database, const std::string& key,
                               const std::string& bytes) {
  const std::string what = key == erased_key ? "the note of erased namespaces" : "namespace " + key;
  return decode_namespace(bytes, fmt::format("{} in {}", what, database.folder().string()));
}

Result<std::vector<Record>> all_namespaces(Database& database) {
  const Range all{"", erased_key, std::numeric_limits<std::size_t>::max()};
  return database.read(catalogue_id, {.range = all}).map([](ReadResult found) {
    return std::move(found.page);
  });
}

Result<NamespaceRecord> all_erased(Database& database) {
  return find_namespace(database, erased_key).map([](const std::optional<NamespaceRecord>& found) {
    return found.value_or(NamespaceRecord());
  });
}

}  // namespace

Result<std::vector<std::string>> namespace_names(Database& database) {
  return all_namespaces(database).map([](const std::vector<Record>& records) {
    std::vector<std::string> names(records.size());
    std::ranges::transform(records, names.begin(), &Record::key);
    return names;
  });
}

Result<std::optional<NamespaceRecord>> find_namespace(Database& database, const std::string& name) {
  const auto found = database.read(catalogue_id, {.keys = {{Table::records, name}}});
  if (!found) {
    return tl::unexpected(found.error());
  }
  if (const auto& bytes = found->values.front()) {
    return decode(database, name, *bytes);
  }
  return std::nullopt;
}

Result<NamespaceRecord> new_namespace(Database& database) {
  auto made = all_erased(database);
  const auto others = all_namespaces(database);
  if (!made || !others) {
    return tl::unexpected(made ? others.error() : made.error());
  }
  // Each id so far belongs to a namespace that is either here or counted as erased.
  made->id += static_cast<std::uint32_t>(catalogue_id + others->size() + 1);
  // A namespace's keys end where the next id's begin, so the last id is no use.
  if (made->id == std::numeric_limits<std::uint32_t>::max()) {
    return fail(Failure::Kind::unknown, "storage in {} has used up its namespace ids",
                database.folder().string());
  }
  return made;
}

Result<Batch> erasure_of(Database& database, const std::string& name,
                         const NamespaceRecord& record) {
  return all_erased(database).map([&](const NamespaceRecord& erased) {
    Batch batch;
    batch.erase(name);
    batch.put(erased_key,
              encode({erased.id + 1, std::max(erased.epoch, record.epoch)}));
    return batch;
  });
}

}  // namespace weir::storage::rocks
