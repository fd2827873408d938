#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "client/src/bytes.h"
#include "client/src/parcel.h"
#include "client/src/verdict.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {

/// A `v1::SubscribeResponse`.
struct Response {
  std::optional<v1::Subscribed> subscribed;
  std::optional<v1::Breaker> breaker;
  std::shared_ptr<Parcel> deliveries;
  std::vector<std::vector<Verdict>> settled;
  std::uint64_t dropped = 0;
  std::vector<v1::Batch> batches;
  std::optional<std::uint64_t> demand;
};

/// Throws `protozero::exception` if the frame is malformed.
[[nodiscard]] Response read_response(const Incoming& frame);

}  // namespace weir::detail
