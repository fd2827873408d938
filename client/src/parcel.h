#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <vector>

#include "client/src/bytes.h"
#include "client/src/clock.h"
#include "weir/message.h"

namespace weir::detail {

/// An encoded `v1::Delivery`. The fields that few handlers want are read when asked for.
struct Received {
  std::string_view encoded;
  std::string_view message;
  std::string_view body;
  std::string_view id;
  std::string_view receipt;
  std::uint32_t attempt = 0;
};

struct Parcel;

/// A received message. All but `received` and `parcel` belongs to its subscriber's `Intake`.
struct Held {
  Received received;
  Parcel* parcel = nullptr;
  /// Whether the lease is ours, as far as we know, and still needed.
  bool leased = false;
  /// Whether a handler's thread is busy with it.
  bool in_handler = false;
  /// It has been nacked for that, and what its handler says no longer counts.
  bool timed_out = false;
  /// A transaction may have acked it, so only that one's answer tells whether the lease is lost.
  bool in_transaction = false;
  /// If it is the first of a batch: that one's size, and whether it is partial.
  bool partial = false;
  std::uint32_t batch_size = 0;
  /// These two are for `Running`.
  std::uint32_t running_index = 0;
  Time deadline;

  [[nodiscard]] std::shared_ptr<Held> share();
  /// Any thread may call.
  [[nodiscard]] std::stop_source stop_source() const;
};

/// The deliveries of one frame. A pointer to any of them shares the whole, so a message costs no
/// allocation.
struct Parcel : std::enable_shared_from_this<Parcel> {
  std::shared_ptr<const void> frame;
  std::vector<Held> messages;

  /// Made when first asked for, since few messages need one.
  std::map<const Held*, std::stop_source> stop_sources;
  std::mutex stop_sources_mutex;

  // The rest belongs to `Holdings`.
  std::size_t leased = 0;
  Time renewed_at;
  std::list<std::shared_ptr<Parcel>>::iterator place;
};

/// Reads the deliveries in field `number` of `runs`, which `frame` keeps alive. Throws
/// `protozero::exception` if they are malformed.
[[nodiscard]] std::shared_ptr<Parcel> read_parcel(const std::vector<std::string_view>& runs,
                                                  std::shared_ptr<const void> frame, int number);
/// The same for messages that nobody holds.
[[nodiscard]] std::vector<Delivery> read_deliveries(const Bytes& response, int number);

}  // namespace weir::detail
