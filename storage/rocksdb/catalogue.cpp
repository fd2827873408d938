#include "storage/rocksdb/catalogue.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "storage/rocksdb/failure.h"

namespace weir::storage::rocks {
namespace {

std::uint64_t unix_milliseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace

Result<std::vector<std::string>> Catalogue::names() {
  return records_before(highest_key).map([](const std::vector<Record>& records) {
    std::vector<std::string> keys(records.size());
    std::ranges::transform(records, keys.begin(), &Record::key);
    return keys;
  });
}

Result<std::optional<NamespaceRecord>> Catalogue::find(const std::string& name) {
  const auto found = database_.read(catalogue_id, {.keys = {{Table::records, name}}});
  if (!found) {
    return tl::unexpected(found.error());
  }
  if (const auto& bytes = found->values.front()) {
    return decode({name, *bytes});
  }
  return std::nullopt;
}

Result<NamespaceRecord> Catalogue::next_record(const std::string& name) {
  // A namespace's keys end where the next id's begin, so the very last id is no use.
  constexpr std::uint32_t last_id = std::numeric_limits<std::uint32_t>::max() - 1;
  const auto found = learn_highest().and_then([&] { return find(name); });
  if (!found) {
    return tl::unexpected(found.error());
  }
  if (!*found && highest_->id == last_id) {
    return fail(Failure::Kind::unknown, "storage in {} has used up its namespace ids",
                database_.folder().string());
  }
  NamespaceRecord record = *found ? **found : NamespaceRecord{.id = ++highest_->id};
  highest_->epoch = std::max(highest_->epoch + 1, unix_milliseconds());
  record.epoch = highest_->epoch;
  return record;
}

Result<Batch> Catalogue::erasure_of(const std::string& name) {
  return learn_highest().map([&] {
    Batch batch;
    batch.erase(name);
    batch.put(highest_key, encode(*highest_));
    return batch;
  });
}

Result<std::vector<Record>> Catalogue::records_before(std::string end) {
  const Range range{"", std::move(end), std::numeric_limits<std::size_t>::max()};
  return database_.read(catalogue_id, {.range = range}).map([](ReadResult found) {
    return std::move(found.page);
  });
}

Result<NamespaceRecord> Catalogue::decode(const Record& record) const {
  const std::string what =
      record.key == highest_key ? "the note of erased namespaces" : "namespace " + record.key;
  return decode_namespace(record.value, fmt::format("{} in {}", what, database_.folder().string()));
}

Result<> Catalogue::learn_highest() {
  if (highest_) {
    return {};
  }
  const auto records = records_before(std::string(highest_key) + '\0');
  if (!records) {
    return tl::unexpected(records.error());
  }
  NamespaceRecord highest{.id = catalogue_id};
  for (const Record& each : *records) {
    const auto record = decode(each);
    if (!record) {
      return tl::unexpected(record.error());
    }
    highest.id = std::max(highest.id, record->id);
    highest.epoch = std::max(highest.epoch, record->epoch);
  }
  highest_ = highest;
  return {};
}

}  // namespace weir::storage::rocks
