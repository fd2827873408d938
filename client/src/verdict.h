#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "weir/result.h"

namespace weir::detail {

/// What became of one published message, or one settlement.
struct Verdict {
  /// A stored message's id. It points into the broker's answer.
  std::string_view id;
  /// Null on success. Neighbours that failed alike share one.
  std::shared_ptr<const Error> error;
  bool duplicate = false;
};

/// Reads a `v1::PublishBatchResponse`. Throws `protozero::exception` if it is malformed.
[[nodiscard]] std::vector<Verdict> read_publish_verdicts(std::string_view response);

/// Reads a `v1::SettleBatchResponse`. Throws `protozero::exception` if it is malformed.
[[nodiscard]] std::vector<Verdict> read_settle_verdicts(std::string_view response);

}  // namespace weir::detail
