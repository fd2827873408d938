#pragma once

#include <fmt/core.h>

#include <string>
#include <tl/expected.hpp>
#include <utility>

#include "weir/v1/error.pb.h"

namespace weir::wire {

/// The trailing metadata in which a failed call names its reason.
inline constexpr const char* reason_metadata_key = "weir-reason";

template <typename T = void>
using Result = tl::expected<T, v1::Error>;

/// An error with the code and retryability that belong to `reason`.
[[nodiscard]] v1::Error make_error(v1::Reason reason, std::string message);

/// A failed `Result` of any type.
template <typename... Args>
[[nodiscard]] tl::unexpected<v1::Error> refuse(v1::Reason reason,
                                               fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(make_error(reason, fmt::format(format, std::forward<Args>(args)...)));
}

/// The error of `failed`, as a failed `Result` of any other type.
template <typename T, typename E>
[[nodiscard]] tl::unexpected<E> pass_on(const tl::expected<T, E>& failed) {
  return tl::unexpected(failed.error());
}

}  // namespace weir::wire
