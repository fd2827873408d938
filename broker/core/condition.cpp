#include "broker/core/condition.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "broker/core/checks.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

constexpr std::string_view spaces = " \t\r\n";

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

/// Takes `word`, and the spaces around it, off the front of `text` if it is there.
bool consume(std::string_view& text, std::string_view word) {
  if (!trim(text).starts_with(word)) {
    return false;
  }
  text = trim(trim(text).substr(word.size()));
  return true;
}

/// Takes a quoted value, or a bare one up to any of `ends`, off the front of `text`.
std::optional<std::string> take_value(std::string_view& text, std::string_view ends) {
  const bool quoted = text.starts_with('"') || text.starts_with('\'');
  const std::size_t end = quoted ? text.find(text.front(), 1) : text.find_first_of(ends);
  if (quoted && end == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view value = quoted ? text.substr(1, end - 1) : trim(text.substr(0, end));
  if (!quoted && value.empty()) {
    return std::nullopt;
  }
  text = trim(text.substr(quoted ? end + 1 : std::min(end, text.size())));
  return std::string(value);
}

/// A long double holds every 64-bit integer exactly, so large ids and amounts compare right.
std::optional<long double> to_number(std::string_view text) {
  text = trim(text);
  long double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

Result<Condition> Condition::parse(std::string_view text) {
  std::string_view rest = trim(text);
  Condition condition;
  condition.header_ = take_value(rest, " \t=!^<>").value_or("");
  if (text.size() > wire::max_property_bytes || condition.header_.empty() ||
      !condition.parse_test(rest)) {
    return refuse(v1::INVALID_SETTING,
                  "{} is not a condition; write one of k=v, k!=v, k^=prefix, k in (a, b), "
                  "k not in (a, b), k exists, or k<1, k<=1, k>1, k>=1 with a number, in at most "
                  "1 KiB, and quote a value that has spaces",
                  wire::quote(text));
  }
  std::ranges::sort(condition.values_);
  return condition;
}

bool Condition::parse_test(std::string_view text) {
  enum class Operand : std::uint8_t { none, value, list, number };
  struct Form {
    std::string_view word;
    Test test;
    Operand operand;
  };
  // Each comes before any that it starts with.
  constexpr std::array forms{
      Form{"==", Test::any_of, Operand::value},    Form{"=", Test::any_of, Operand::value},
      Form{"!=", Test::none_of, Operand::value},   Form{"^=", Test::prefix, Operand::value},
      Form{"in", Test::any_of, Operand::list},     Form{"not in", Test::none_of, Operand::list},
      Form{"<=", Test::at_most, Operand::number},  Form{"<", Test::less, Operand::number},
      Form{">=", Test::at_least, Operand::number}, Form{">", Test::more, Operand::number},
      Form{"exists", Test::exists, Operand::none}};
  const auto* form =
      std::ranges::find_if(forms, [&](Form each) { return consume(text, each.word); });
  if (form == forms.end()) {
    return false;
  }
  test_ = form->test;
  const auto add_value = [&](std::string_view ends) {
    auto value = take_value(text, ends);
    values_.push_back(value.value_or(""));
    return value.has_value();
  };
  switch (form->operand) {
    case Operand::none:
      return text.empty();
    case Operand::value:
      // Ending at a space refuses `a=1 and b=2`, and at an operator `a=>1`, rather than misread
      // them.
      return add_value(" \t<>") && text.empty();
    case Operand::number: {
      const auto number = to_number(text);
      number_ = number.value_or(0);
      return number.has_value();
    }
    case Operand::list:
      for (bool more = consume(text, "("); more; more = consume(text, ",")) {
        if (!add_value(",)")) {
          return false;
        }
      }
      return !values_.empty() && text == ")";
  }
  return false;
}

bool Condition::holds_for(const wire::MessageView& message) const {
  const std::optional<std::string_view> value = message.header(header_);
  if (!value) {
    return test_ == Test::none_of;
  }
  // Every comparison with NaN is false.
  const auto number = [&] { return to_number(*value).value_or(NAN); };
  switch (test_) {
    case Test::any_of:
    case Test::none_of:
      return std::ranges::binary_search(values_, *value, std::less<>()) == (test_ == Test::any_of);
    case Test::prefix:
      return value->starts_with(values_.front());
    case Test::exists:
      return true;
    case Test::less:
      return number() < number_;
    case Test::at_most:
      return number() <= number_;
    case Test::more:
      return number() > number_;
    case Test::at_least:
      return number() >= number_;
  }
  return false;
}

Result<std::vector<Condition>> Condition::parse_all(
    const google::protobuf::RepeatedPtrField<std::string>& texts) {
  constexpr int max_conditions = 32;
  Checks checks(v1::INVALID_SETTING);
  checks.number("the number of conditions", texts.size(), 0, max_conditions);
  std::vector<Condition> conditions;
  conditions.reserve(std::min(texts.size(), max_conditions));
  for (int i = 0; i < std::min(texts.size(), max_conditions); ++i) {
    conditions.push_back(checks.take(parse(texts[i])));
  }
  std::ranges::sort(conditions);
  return checks.give(std::move(conditions));
}

bool all_hold(const std::vector<Condition>& conditions, const wire::MessageView& message) {
  return std::ranges::all_of(conditions,
                             [&](const Condition& each) { return each.holds_for(message); });
}

}  // namespace weir::core
