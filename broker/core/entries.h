#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/buckets.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/records.h"

namespace weir::core {

/// The commands that read and write the entries of buckets.
class Entries {
 public:
  Entries(Context& context, Buckets& buckets, Records& records)
      : context_(context), buckets_(buckets), records_(records) {}

  /// The record that must be loaded before that key is read or written. Null if there is none.
  [[nodiscard]] Records::Pin pin(std::string_view bucket, std::string_view key);
  /// The same for its value, once that record is loaded.
  [[nodiscard]] Records::Pin pin_value(const v1::GetEntryRequest& request);

  [[nodiscard]] Result<Found> get(const v1::GetEntryRequest& request);
  /// If it succeeds, it is answered from here.
  [[nodiscard]] Result<> list(CallerId caller, const v1::ListEntriesRequest& request);
  void take_page(const ForEntries& purpose, const storage::ReadResult& result);
  [[nodiscard]] Result<Response> watch(CallerId caller, const v1::WatchRequest& request);

  /// Refuses, changing nothing, unless every write can be made. Returns whether any would be
  /// stored.
  [[nodiscard]] Result<bool> rehearse(std::span<const Write> writes, bool acking);
  /// For those. Returns their revision.
  std::uint64_t write(std::span<const Write> writes);
  /// Follows a command's writes.
  void seal() { buckets_.watches().flush(); }

 private:
  /// Nothing if it is absent or has expired.
  [[nodiscard]] std::optional<stored::Entry> find(Bucket& bucket, std::string_view key) const;
  [[nodiscard]] Result<> check(const Write& write);
  [[nodiscard]] Result<> check_room(std::span<const Write> writes, bool acking) const;

  Context& context_;
  Buckets& buckets_;
  Records& records_;
  /// Of the current rehearsal. A member, so that its memory is reused.
  std::vector<std::pair<std::string_view, std::string_view>> named_;
};

}  // namespace weir::core
