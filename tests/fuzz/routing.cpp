#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>

#include "broker/core/condition.h"
#include "broker/core/patterns.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

using Words = std::vector<std::string>;

Words words_of(const std::string& text) {
  return text.empty() ? Words() : Words(absl::StrSplit(text, '.'));
}

bool plainly_matches(const Words& pattern, const Words& key) {
  // Whether the pattern so far matches the first so many words of the key.
  std::vector<char> matches(key.size() + 1);
  matches[0] = 1;
  for (const std::string& word : pattern) {
    std::vector<char> next(matches.size());
    for (std::size_t n = 0; n < next.size(); ++n) {
      next[n] = static_cast<char>(word == "#" ? matches[n] || (n != 0 && next[n - 1])
                                              : n != 0 && matches[n - 1] &&
                                                    (word == "*" || word == key[n - 1]));
    }
    matches = next;
  }
  return matches.back() != 0;
}

/// Each line is tried as a key, and as a pattern.
void check_patterns(const Words& lines) {
  core::Patterns patterns;
  std::vector<Words> added;
  for (const std::string& line : lines) {
    if (core::Patterns::check(line)) {
      patterns.add(line, added.size());
      added.push_back(words_of(line));
    }
  }
  for (const std::string& key : lines) {
    std::vector<std::size_t> expected;
    for (std::size_t label = 0; label < added.size(); ++label) {
      if (plainly_matches(added[label], words_of(key))) {
        expected.push_back(label);
      }
    }
    std::vector<std::size_t> matched = patterns.match(key);
    std::ranges::sort(matched);
    require(matched == expected, "key {} matches the wrong patterns", key);
  }
}

/// Each line is tried as a condition, on a message with the first two as its header.
void check_any_conditions(const Words& lines) {
  const wire::MessageView message{.headers = {{lines.front(), lines[1 % lines.size()]}}};
  for (const std::string& line : lines) {
    const auto condition = core::Condition::parse(line);
    const auto spaced = core::Condition::parse(" " + line + "\t");
    if (condition && line.size() + 2 <= wire::max_property_bytes) {
      require(spaced && *spaced == *condition &&
                  spaced->holds_for(message) == condition->holds_for(message),
              "spaces around {} change it", line);
    }
  }
}

/// Few enough that two are often equal, or one starts the other.
std::string value_from(Input& input) {
  std::string value(input.percent(50) ? input.text(8)
                                      : input.one_of({"a", "ab", "in", "a, b", ""}));
  std::erase(value, '"');
  return value;
}

std::string spelled(const std::string& value, Input& input) {
  const bool bare =
      !value.empty() && std::ranges::all_of(value, absl::ascii_isalnum) && input.percent(50);
  const char* space = input.one_of({"", " ", "\t "});
  return fmt::format("{0}{1}{2}{1}{0}", space, bare ? "" : "\"", value);
}

/// Writes a condition whose meaning is known.
void check_known_condition(Input& input) {
  const std::string name = value_from(input) + "h";
  const std::string first = value_from(input);
  const std::string second = value_from(input);
  const auto bound = static_cast<std::int64_t>(input.wild_number());
  const auto number = static_cast<std::int64_t>(input.percent(50) ? input.wild_number()
                                                                  : bound + input.below(3) - 1);
  const bool present = !input.percent(20);
  const bool numeric = present && input.percent(50);
  const std::string value = numeric ? std::to_string(number) : value_from(input);
  const bool listed = present && (value == first || value == second);

  const std::string one = spelled(first, input);
  const std::string list = fmt::format("({},{})", one, spelled(second, input));
  std::vector<std::pair<std::string, bool>> tests{{"=" + one, present && value == first},
                                                  {"!=" + one, !present || value != first},
                                                  {"^=" + one, present && value.starts_with(first)},
                                                  {" in" + list, listed},
                                                  {" not in " + list, !listed},
                                                  {" exists", present}};
  if (numeric || !present || std::ranges::none_of(value, absl::ascii_isdigit)) {
    tests.insert(tests.end(), {{fmt::format("<{}", bound), numeric && number < bound},
                               {fmt::format("<= {}", bound), numeric && number <= bound},
                               {fmt::format(">{}", bound), numeric && number > bound},
                               {fmt::format(">= {}", bound), numeric && number >= bound}});
  }
  const wire::MessageView message{.headers = {{present ? std::string_view(name) : "-", value}}};
  for (const auto& [test, expected] : tests) {
    const std::string text = spelled(name, input) + test;
    const auto condition = core::Condition::parse(text);
    require(condition && condition->holds_for(message) == expected, "{} is wrong about {}", text,
            present ? value : "no header");
  }
}

}  // namespace

void fuzz_routing(Input input) {
  constexpr int most_lines = 12;
  const Words lines =
      absl::StrSplit(std::string(Input(input).rest()), absl::MaxSplits('\n', most_lines));
  check_patterns(lines);
  check_any_conditions(lines);
  check_known_condition(input);
}

Seeds routing_seeds() {
  Seeds seeds = random_seeds(200, 80);
  seeds.insert(seeds.end(),
               {"orders.new.eu\norders.*.eu\norders.#\n#.eu\n#\n*.*\n#.#.*\n\norders..eu\na*",
                "k\n1e3\nk=v\nk == 'a b'\nk!=v\nk^=1\nk in (a, \"b,c\")\nk not in (1e3)\nk exists",
                "k\n-0.5\nk<1\nk<=-1e9\nk>0x10\nk>=nan\n'k k'=\"\"\nk=>1\nk in ("});
  return seeds;
}

}  // namespace weir::fuzz
