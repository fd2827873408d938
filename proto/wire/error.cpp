#include "proto/wire/error.h"

#include <absl/status/status.h>

namespace weir::wire {
namespace {

/// Abseil's codes are the canonical ones, and need no gRPC header.
absl::StatusCode code_of(v1::Reason reason) {
  switch (reason) {
    case v1::INVALID_REQUEST:
    case v1::INVALID_NAME:
    case v1::INVALID_SETTING:
    case v1::INVALID_MESSAGE:
    case v1::INVALID_RECEIPT:
    case v1::MESSAGE_TOO_LARGE:
    case v1::FRAME_TOO_LARGE:
      return absl::StatusCode::kInvalidArgument;
    case v1::NAMESPACE_NOT_FOUND:
    case v1::NAME_NOT_FOUND:
    case v1::BINDING_NOT_FOUND:
    case v1::CIRCUIT_NOT_FOUND:
    case v1::MESSAGE_NOT_FOUND:
    case v1::JOB_NOT_FOUND:
    case v1::ENTRY_NOT_FOUND:
      return absl::StatusCode::kNotFound;
    case v1::SETTINGS_DIFFER:
      return absl::StatusCode::kAlreadyExists;
    case v1::WRONG_KIND:
    case v1::UNROUTED:
    case v1::LEASE_LOST:
    case v1::REFUSED_EARLIER:
    case v1::CLOSED:
    case v1::FEATURES_CONFLICT:
    case v1::TOO_MANY_NAMES:
    case v1::BACKUP_FAILED:
    case v1::CONDITION_FAILED:
      return absl::StatusCode::kFailedPrecondition;
    case v1::QUEUE_FULL:
    case v1::TRANSIENT_FULL:
    case v1::DISK_LOW:
    case v1::DISK_BUSY:
    case v1::BROKER_BUSY:
    case v1::TOO_MANY_JOBS:
      return absl::StatusCode::kResourceExhausted;
    case v1::OUT_OF_SEQUENCE:
    case v1::MESSAGE_LEASED:
    case v1::SUBSCRIBER_REPLACED:
      return absl::StatusCode::kAborted;
    case v1::HANDLER_TIMED_OUT:
    case v1::NO_REPLY:
      return absl::StatusCode::kDeadlineExceeded;
    case v1::STORAGE_UNAVAILABLE:
    case v1::SHUTTING_DOWN:
    case v1::BROKER_UNREACHABLE:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

}  // namespace

v1::Error make_error(v1::Reason reason, std::string message) {
  const absl::StatusCode code = code_of(reason);
  v1::Error error;
  error.set_code(static_cast<int>(code));
  error.set_reason(reason);
  error.set_message(std::move(message));
  error.set_retryable(code == absl::StatusCode::kResourceExhausted ||
                      code == absl::StatusCode::kAborted || code == absl::StatusCode::kUnavailable);
  return error;
}

}  // namespace weir::wire
