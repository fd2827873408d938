#pragma once

#include <cstdint>
#include <string>
#include <tl/expected.hpp>

namespace weir {

/// The canonical gRPC status codes.
enum class Code : std::uint8_t {
  cancelled = 1,
  unknown,
  invalid_argument,
  deadline_exceeded,
  not_found,
  already_exists,
  permission_denied,
  resource_exhausted,
  failed_precondition,
  aborted,
  out_of_range,
  unimplemented,
  internal,
  unavailable,
  data_loss,
  unauthenticated,
};

struct Error {
  Code code = Code::unknown;
  /// Stable, for programs to test: a name from `weir.v1.Reason`, such as "QUEUE_FULL".
  std::string reason;
  /// For people: the thing, the cause and the fix.
  std::string message;

  /// Whether the cause may pass by itself. Subscriptions and watches ride such errors out.
  [[nodiscard]] bool retryable() const {
    return code == Code::resource_exhausted || code == Code::aborted || code == Code::unavailable;
  }
};

/// A value or an `Error`. Test it like a pointer, then use `*result` or `result.error()`.
template <typename T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;
};

}  // namespace weir
