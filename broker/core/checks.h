#pragma once

#include <google/protobuf/duration.pb.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/types.h"

namespace weir::core {

struct DurationRange {
  Duration least;
  Duration most;
};

[[nodiscard]] std::string to_text(Duration duration);

/// `field` names the value in the error, which has the given reason.
[[nodiscard]] Result<Duration> check_duration(v1::Reason reason, std::string_view field,
                                              const google::protobuf::Duration& value,
                                              DurationRange range);
[[nodiscard]] Result<std::uint64_t> check_number(v1::Reason reason, std::string_view field,
                                                 std::uint64_t value, std::uint64_t least,
                                                 std::uint64_t most);

/// Checks a request's fields one after another, and keeps the first fault. A field with a fault
/// reads as zero or empty.
class Checks {
 public:
  explicit Checks(v1::Reason reason) : reason_(reason) {}

  void require(const Result<>& result) {
    if (verdict_ && !result) {
      verdict_ = result;
    }
  }

  template <typename T>
  T take(Result<T> result) {
    require(result.map([](const T&) {}));
    return result ? std::move(*result) : T();
  }

  Duration duration(std::string_view field, const google::protobuf::Duration& value,
                    DurationRange range) {
    return take(check_duration(reason_, field, value, range));
  }
  std::uint64_t number(std::string_view field, std::uint64_t value, std::uint64_t least,
                       std::uint64_t most) {
    return take(check_number(reason_, field, value, least, most));
  }
  std::string text(std::string_view field, const std::string& value, std::size_t most_bytes);

  [[nodiscard]] const Result<>& verdict() const { return verdict_; }
  /// `value`, unless there was a fault.
  template <typename T>
  [[nodiscard]] Result<T> give(T value) const {
    return verdict_.map([&] { return std::move(value); });
  }

 private:
  v1::Reason reason_;
  Result<> verdict_;
};

}  // namespace weir::core
