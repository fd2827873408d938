#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// The plain data that goes into and comes out of a store.
namespace weir::storage {

/// Each namespace has two ordered key spaces, so that a store can lay them out differently.
enum class Table : std::uint8_t {
  /// Small values, often rewritten, read by key and by range.
  records,
  /// Large values, written once under rising keys, read by key only.
  payloads,
};

/// Shared, so that a payload reaches the store without being copied.
using Value = std::shared_ptr<const std::string>;

/// Writes that take effect together, in order. Runs of rising keys are the cheapest.
struct Batch {
  struct Write {
    Table table;
    std::string key;
    /// Null erases the key.
    Value value;
  };

  std::vector<Write> writes;

  void put(Table table, std::string key, Value value) {
    writes.push_back({table, std::move(key), std::move(value)});
  }
  void put(std::string key, std::string value) {
    put(Table::records, std::move(key), std::make_shared<const std::string>(std::move(value)));
  }
  void erase(Table table, std::string key) { put(table, std::move(key), nullptr); }
  void erase(std::string key) { erase(Table::records, std::move(key)); }
};

struct Key {
  Table table;
  std::string key;
};

/// The keys of `Table::records` from `from` up to but not including `to`.
struct Range {
  std::string from;
  std::string to;
  /// The page ends with the record that takes its keys and values to this size.
  std::size_t page_bytes = 0;
};

/// Some keys, a page of a range, or both.
struct Read {
  std::vector<Key> keys;
  std::optional<Range> range;
};

struct Record {
  std::string key;
  std::string value;
};

struct ReadResult {
  /// One for each key asked for, in order; empty where there is none.
  std::vector<std::optional<std::string>> values;
  /// In key order.
  std::vector<Record> page;
  /// Whether the range may go on after the page, which is then not empty.
  bool more = false;
};

}  // namespace weir::storage
