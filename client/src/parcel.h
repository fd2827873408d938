#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

#include "client/src/clock.h"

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

/// A received message. All but `received` belongs to `Holdings`.
struct Held {
  Received received;
  Parcel* parcel = nullptr;
  /// Whether the lease is ours, as far as we know, and still needed.
  bool leased = false;
};

/// The deliveries of one frame. A pointer to any of them shares the whole, so a message costs no
/// allocation. All but `frame` and the messages themselves belongs to `Holdings`.
struct Parcel {
  std::shared_ptr<const void> frame;
  std::vector<Held> messages;
  std::size_t leased = 0;
  Time renewed_at;
  std::list<std::shared_ptr<Parcel>>::iterator place;
};

/// Reads the deliveries in field `number` of `runs`, which `frame` keeps alive. Throws
/// `protozero::exception` if they are malformed.
[[nodiscard]] std::shared_ptr<Parcel> read_parcel(const std::vector<std::string_view>& runs,
                                                  std::shared_ptr<const void> frame, int number);

}  // namespace weir::detail
