#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/types.h"
#include "proto/wire/message.h"

namespace weir::core {

/// A test of one header, such as `amount>=100` or `region in (eu, uk)`.
///
/// Spaces around a name or value do not count, and a value may be put in single or double quotes to
/// keep its spaces and commas. A missing header passes only `!=` and `not in`. A header that is not
/// a number fails every numeric comparison.
class Condition {
 public:
  [[nodiscard]] static Result<Condition> parse(std::string_view text);
  /// Sorted.
  [[nodiscard]] static Result<std::vector<Condition>> parse_all(
      const google::protobuf::RepeatedPtrField<std::string>& texts);

  [[nodiscard]] bool holds_for(const wire::MessageView& message) const;

  /// Equal for two spellings of the same condition.
  friend auto operator<=>(const Condition&, const Condition&) = default;

 private:
  enum class Test : std::uint8_t { any_of, none_of, prefix, exists, less, at_most, more, at_least };

  [[nodiscard]] bool parse_test(std::string_view text);

  std::string header_;
  Test test_ = Test::exists;
  /// Sorted.
  std::vector<std::string> values_;
  long double number_ = 0;
};

[[nodiscard]] bool all_hold(const std::vector<Condition>& conditions,
                            const wire::MessageView& message);

}  // namespace weir::core
