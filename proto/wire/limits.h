#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

/// The limits and names that both ends of the wire must agree on.
namespace weir::wire {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr std::string_view default_namespace = "default";

inline constexpr std::size_t largest_message_bytes = 64 * mib;
inline constexpr std::size_t max_headers = 128;
inline constexpr std::size_t max_header_bytes = 64 * kib;
inline constexpr std::size_t max_property_bytes = kib;
inline constexpr std::size_t max_error_type_bytes = 256;
inline constexpr std::size_t max_error_text_bytes = 4 * kib;

inline constexpr std::size_t max_frame_items = 10'000;
inline constexpr std::size_t max_frame_bytes = 65 * mib;
/// Leaves room under the 4 MiB that a stock gRPC client accepts.
inline constexpr std::size_t stock_frame_bytes = (4 * mib) - (64 * kib);

inline constexpr std::uint32_t max_priority = 9;
/// Of a delay or a TTL.
inline constexpr std::chrono::years max_wait{100};
inline constexpr std::chrono::years max_nack_delay{10};
inline constexpr std::uint32_t max_prefetch = 65'535;
inline constexpr std::uint64_t default_prefetch_bytes = 8 * mib;
inline constexpr std::chrono::minutes default_handler_timeout{30};
inline constexpr std::chrono::days max_handler_timeout{30};
inline constexpr std::uint32_t max_page_size = 1000;

inline constexpr std::uint32_t default_batch_size = 100;
inline constexpr std::chrono::seconds default_batch_wait{1};
inline constexpr std::size_t max_key_bytes = kib;
inline constexpr std::size_t max_value_bytes = mib;
/// Unanswered on one Multiplex stream.
inline constexpr std::size_t max_multiplexed_calls = 1000;
/// Starts the `reply_to` of a request. No user can choose a name with a colon.
inline constexpr std::string_view reply_prefix = "reply:";
inline constexpr std::chrono::hours max_request_timeout{1};

}  // namespace weir::wire
