#include "client/cli/syntax.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "client/cli/report.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

/// The verbs that were given, such as "weir queue create".
std::string path_of(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : " " + path_of(*chosen.front()));
}

bool is_given(const CLI::App& app, const std::string& flag) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return app.count(flag) > 0 || (!chosen.empty() && is_given(*chosen.front(), flag));
}

}  // namespace

Flag Flag::required() {
  return Flag(option_->required());
}

Flag Flag::repeated() {
  return Flag(option_->take_all());
}

Flag Flag::listed() {
  return Flag(option_->delimiter(',')->take_all());
}

Flag Flag::excludes(Flag other) {
  return Flag(option_->excludes(other.option_));
}

Flag Flag::needs(Flag other) {
  return Flag(option_->needs(other.option_));
}

Result<> store(std::vector<std::string>& target, std::string value) {
  target.push_back(std::move(value));
  return {};
}

Result<> store(Headers& target, std::pair<std::string, std::string> header) {
  if (!target.emplace(header.first, std::move(header.second)).second) {
    return misuse(wire::quote(header.first) + " is given twice, and a header has one value");
  }
  return {};
}

Syntax::Syntax(const std::string& name, const std::string& help, const std::string& version)
    : app_(std::make_shared<CLI::App>(help, name)) {
  app_->set_version_flag("--version", version, "Print the version and exit");
}

Syntax Syntax::add_verb(const std::string& name, const std::string& help,
                        std::function<void()> chosen) const {
  app_->require_subcommand(0, 1);
  Syntax verb = section("Options");
  verb.app_ = {app_, app_->add_subcommand(name, help)->callback(std::move(chosen))};
  return verb;
}

Syntax Syntax::section(std::string heading, bool* given) const {
  Syntax same = *this;
  same.heading_ = std::move(heading);
  same.given_ = given;
  return same;
}

void Syntax::add_name(const std::string& name, std::string& target, const std::string& help) const {
  add(name, target, text(""), help).required();
}

Flag Syntax::add_value(const std::string& name, const std::string& kind, const std::string& help,
                       std::function<Result<>(std::string_view)> take) const {
  const auto read = [name, given = given_,
                     take_one = std::move(take)](const CLI::results_t& values) {
    if (given != nullptr) {
      *given = true;
    }
    for (const std::string& value : values) {
      if (const Result<> taken = take_one(value); !taken) {
        throw CLI::ValidationError(name, taken.error().message);
      }
    }
    return true;
  };
  return Flag(
      app_->add_option(name, CLI::callback_t(read), help)->type_name(kind)->group(heading_));
}

Flag Syntax::add_flag(const std::string& name, const std::string& help,
                      std::function<void(bool)> take) const {
  const auto read = [set = std::move(take)](std::int64_t count) { set(count > 0); };
  return Flag(app_->add_flag_function(name, read, help)->group(heading_));
}

Result<std::string> Syntax::parse(int argc, char** argv) const {
  // CLI11 would swallow it as the end of a subcommand, and `pub` would send its input instead.
  for (int index = 1; index < argc && std::string_view(argv[index]) != "--"; ++index) {
    if (std::string_view(argv[index]) == "++") {
      return misuse("write -- ++ for a body of ++, or --FLAG=++ for a flag's value");
    }
  }
  try {
    app_->parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return fmt::format("{}\n", version.what());
  } catch (const CLI::CallForHelp&) {
    return help();
  } catch (const CLI::ExtrasError&) {
    return misuse(fmt::format("{} is not expected here.\n{}",
                              wire::quote(app_->remaining(true).front()), help()));
  } catch (const CLI::ParseError& error) {
    return misuse(fmt::format("{}\nSee `{} --help`.", error.what(), path_of(*app_)));
  }
  return std::string();
}

std::string Syntax::help() const {
  return app_->help();
}

bool Syntax::has(const std::string& flag) const {
  return is_given(*app_, flag);
}

}  // namespace weir::cli
