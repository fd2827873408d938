#pragma once

namespace weir::test {

/// Whether a program's memory use is its own. AddressSanitizer multiplies it.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool memory_is_measurable = false;
#elif defined(__has_feature)
inline constexpr bool memory_is_measurable = !__has_feature(address_sanitizer);
#else
inline constexpr bool memory_is_measurable = true;
#endif

}  // namespace weir::test
