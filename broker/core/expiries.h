#pragma once

#include <absl/container/btree_set.h>
#include <absl/functional/function_ref.h>

#include <optional>

#include "broker/core/context.h"
#include "broker/core/keys.h"
#include "broker/core/reference.h"

namespace weir::core {

class Backlog;

/// Finds a backlog's expired messages wherever they stand. A reference in memory has an alarm. A
/// stored one also has an expiry record, by which it is brought into memory when its time comes.
/// Delayed messages have neither, since their TTL has not begun.
class Expiries {
 public:
  Expiries(Context& context, Backlog& backlog) : context_(context), backlog_(backlog) {}

  void restore(const stored::Backlog& saved);
  void save(stored::Backlog& saved) const;

  // A lane tells these of a reference that it has read, holds, lets go of, writes, erases, or
  // leaves to the store.
  void restore(Reference& reference);
  void arm(const Reference& reference);
  void disarm(const Reference& reference);
  void write(Reference& reference, storage::Batch& batch);
  void erase(Reference& reference);
  void evict(Reference& reference);

  /// Nobody holds the message any more.
  void watch(Located message);
  /// Whether it may have an expired message that `expire` has yet to get to.
  [[nodiscard]] bool is_due(const Reference& reference) const {
    return reference.alarm <= context_.now.time && reference.lane != LaneKind::delayed;
  }

  /// Has `remove` take out a step's worth of the expired messages that nobody holds.
  void expire(absl::FunctionRef<void(Located)> remove);
  void loaded(const ForExpiries& purpose, const storage::ReadResult& result);
  /// When `expire` will next have work that no read, commit or round will announce.
  [[nodiscard]] Time next_due() const;

 private:
  void set_alarm(Reference& reference, Time time);
  void set_stored_expiry(Reference& reference, Time time);
  void expire_in(Reference& reference, absl::FunctionRef<void(Located)> remove);
  void read_records();
  void read_references(const storage::ReadResult& records);

  Context& context_;
  Backlog& backlog_;
  absl::btree_set<keys::Expiry> alarms_;
  /// The times of the expiry records of the references in memory.
  absl::btree_multiset<Time> stored_;
  /// No other reference's record is before this, but for those that are being read.
  keys::Expiry cold_;
  std::optional<Time> reading_from_;
};

}  // namespace weir::core
