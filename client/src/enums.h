#pragma once

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

#include "weir/v1/message.pb.h"

/// An enum of the SDK's lists the API's values in their order, without the API's 0 for "not said".
namespace weir::detail {

template <typename Proto, typename Enum>
[[nodiscard]] Proto enum_to_proto(Enum value) {
  return static_cast<Proto>(static_cast<int>(value) + 1);
}

template <typename Enum, typename Proto>
[[nodiscard]] Enum enum_from_proto(Proto value) {
  return static_cast<Enum>(std::max(static_cast<int>(value), 1) - 1);
}

/// Empty if there is none.
[[nodiscard]] inline std::string reason_name(v1::DeadLetter::Cause reason) {
  return reason == v1::DeadLetter::CAUSE_UNSPECIFIED
             ? std::string()
             : absl::AsciiStrToLower(v1::DeadLetter::Cause_Name(reason));
}

}  // namespace weir::detail
