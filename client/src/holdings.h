#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "client/src/clock.h"
#include "client/src/parcel.h"

namespace weir::detail {

/// A subscriber's leases, and the line of messages that wait for a handler. Leases are timed by
/// the parcel, so a message costs no clock reading.
class Holdings {
 public:
  struct Renewal {
    /// Their leases should be extended now.
    std::vector<std::shared_ptr<Held>> due;
    /// Taken out of the line, because their leases ran out while this process was not running.
    std::vector<std::shared_ptr<Held>> lapsed;
  };

  void set_lease(Clock::duration lease) { lease_ = lease; }

  /// If they come `in_batches`, they do not join the line until theirs is whole.
  void add(const std::shared_ptr<Parcel>& parcel, bool in_batches, Time now);
  /// The next so many of those are a batch. Needs that many to be `gathering`. Returns whether all
  /// are still leased.
  bool end_batch(std::uint32_t size, bool partial);

  /// These need a message to be waiting. Its lease goes on being renewed.
  [[nodiscard]] std::shared_ptr<Held> take_first();
  [[nodiscard]] std::shared_ptr<Held> take_last();

  /// Stops renewing. For a message that may be waiting, `drop_unleased` must follow.
  void end_lease(Held& held);
  /// Returns whether there were any. A batch that it breaks must then be taken out.
  bool drop_unleased();
  void end_all_leases();

  /// The leases are being taken over by a new stream, and start again.
  void restart_leases(Time now);

  [[nodiscard]] Renewal renew(Time now);
  [[nodiscard]] Time next_renewal() const;

  [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
  [[nodiscard]] std::size_t waiting_batches() const { return waiting_batches_; }
  [[nodiscard]] std::size_t gathering() const { return gathering_.size(); }
  [[nodiscard]] std::size_t leased() const { return leased_; }

 private:
  Clock::duration lease_{};
  std::deque<std::shared_ptr<Held>> waiting_;
  std::size_t waiting_batches_ = 0;
  std::deque<std::shared_ptr<Held>> gathering_;
  /// Those with a lease, the least recently renewed first.
  std::list<std::shared_ptr<Parcel>> parcels_;
  std::size_t leased_ = 0;
};

}  // namespace weir::detail
