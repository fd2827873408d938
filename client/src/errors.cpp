#include "client/src/errors.h"

#include <utility>

#include "proto/wire/error.h"

namespace weir::detail {

Error from_proto(const v1::Error& error) {
  return {static_cast<Code>(error.code()), v1::Reason_Name(error.reason()), error.message()};
}

Error make_error(v1::Reason reason, std::string message) {
  return from_proto(wire::make_error(reason, std::move(message)));
}

tl::unexpected<Error> fail(v1::Reason reason, std::string message) {
  return tl::unexpected(make_error(reason, std::move(message)));
}

bool has_reason(const Error& error, v1::Reason reason) {
  return error.reason == v1::Reason_Name(reason);
}

bool proves_not_stored(const Error& refusal) {
  return refusal.code != Code::unavailable;
}

bool may_leave_strays(const Error& ending) {
  return has_reason(ending, v1::BROKER_UNREACHABLE);
}

Error no_answer() {
  return make_error(v1::BROKER_UNREACHABLE,
                    "the broker did not answer in time; check that it is running and not stuck");
}

}  // namespace weir::detail
