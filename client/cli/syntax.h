#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/kinds.h"
#include "weir/result.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

/// How verbs and flags are declared. CLI11 is slow to compile, so only `syntax.cpp` includes it.
namespace weir::cli {

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag required();
  Flag repeated();
  /// Repeated, or joined by commas.
  Flag listed();
  Flag excludes(Flag other);
  Flag needs(Flag other);

 private:
  CLI::Option* option_;
};

template <typename Target, typename T>
Result<> store(Target& target, T value) {
  target = std::move(value);
  return {};
}

Result<> store(std::vector<std::string>& target, std::string value);
Result<> store(Headers& target, std::pair<std::string, std::string> header);

/// One level of the command line: `weir`, `weir queue`, `weir queue create` and so on. Copies refer
/// to the same level, and the targets of its flags must outlive `parse`.
class Syntax {
 public:
  /// The top level.
  Syntax(const std::string& name, const std::string& help, const std::string& version);

  /// `chosen` is called once the verb's flags are read.
  [[nodiscard]] Syntax add_verb(const std::string& name, const std::string& help,
                                std::function<void()> chosen = {}) const;
  /// The same level, whose further flags the help lists under `heading`. `given` is set if any of
  /// those that take a value is.
  [[nodiscard]] Syntax section(std::string heading, bool* given = nullptr) const;

  /// Adds a flag with a value, or a positional argument if `name` has no dashes.
  template <typename Target, typename T>
  Flag add(const std::string& name, Target& target, const Kind<T>& kind,
           const std::string& help) const {
    return add_value(name, kind.name, help, [&target, parse = kind.parse](std::string_view value) {
      Result<T> parsed = parse(value);
      return parsed ? store(target, std::move(*parsed)) : fail(parsed.error());
    });
  }

  /// Adds a flag with no value. A name after `!` turns it off.
  template <typename Target>
  Flag add_switch(const std::string& name, Target& target, const std::string& help) const {
    return add_flag(name, help, [&target](bool on) { target = on; });
  }

  /// Adds a required positional argument.
  void add_name(const std::string& name, std::string& target, const std::string& help) const;

  /// Gives the help or the version if that was asked for, and otherwise an empty string.
  Result<std::string> parse(int argc, char** argv) const;
  /// After `parse`: the help of the last verb given, and whether a flag was given at any level.
  [[nodiscard]] std::string help() const;
  [[nodiscard]] bool has(const std::string& flag) const;

 private:
  Flag add_value(const std::string& name, const std::string& kind, const std::string& help,
                 std::function<Result<>(std::string_view)> take) const;
  Flag add_flag(const std::string& name, const std::string& help,
                std::function<void(bool)> take) const;

  std::shared_ptr<CLI::App> app_;
  std::string heading_ = "Options";
  bool* given_ = nullptr;
};

}  // namespace weir::cli
