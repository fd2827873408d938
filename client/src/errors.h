#pragma once

#include <string>

#include "weir/result.h"
#include "weir/v1/error.pb.h"

namespace weir::detail {

[[nodiscard]] Error from_proto(const v1::Error& error);

/// An error with the code that belongs to `reason`.
[[nodiscard]] Error make_error(v1::Reason reason, std::string message);

/// A failed `Result` of any type.
[[nodiscard]] tl::unexpected<Error> fail(v1::Reason reason, std::string message);

[[nodiscard]] bool has_reason(const Error& error, v1::Reason reason);

/// Of a retryable refusal. An unavailable store may have taken what was sent. Any other refusal
/// proves that it has not yet, nor anything that the producer sent after it.
[[nodiscard]] bool proves_not_stored(const Error& refusal);

/// Of what ended a call or stream. Unless the broker ended it, what was sent may still be on its
/// way, and be stored after a resend of it was refused.
[[nodiscard]] bool may_leave_strays(const Error& ending);

/// For a deadline that passed with no word from the broker, not even a refused connection.
[[nodiscard]] Error no_answer();

}  // namespace weir::detail
