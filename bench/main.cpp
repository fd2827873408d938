#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <fstream>
#include <functional>

#include "bench/contest.h"
#include "bench/report.h"
#include "weir/client.h"

namespace weir::bench {
namespace {

/// Adds a flag that narrows `items` to those that it names.
template <typename Item>
void add_choice(CLI::App& app, const std::string& flag, std::vector<Item>& items,
                const std::string& help) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Item::name);
  const auto narrow = [&items](const std::vector<std::string>& chosen) {
    std::erase_if(items,
                  [&](const Item& item) { return std::ranges::count(chosen, item.name) == 0; });
  };
  app.add_option_function<std::vector<std::string>>(flag, narrow, help)
      ->delimiter(',')
      ->type_name("NAME,...")
      ->check(CLI::IsMember(names).description(""));
}

void list(const Plan& plan) {
  fmt::print("Contestants:\n");
  for (const Contestant& contestant : plan.contestants) {
    fmt::print("  {}\n", contestant.name);
  }
  fmt::print("Workloads:\n");
  for (const Workload& workload : plan.workloads) {
    fmt::print("  {:<18} {}{}{}\n", workload.name, workload.description,
               workload.weir_only() ? " (Weir only)" : "",
               workload.on_request ? " (on request)" : "");
  }
}

bool weir_failed(const Round& round) {
  const Entry* weir = round.find(weir_name);
  return weir != nullptr && !weir->failure.empty();
}

int run(int argc, char** argv) {
  Plan plan{.workloads = all_workloads(), .contestants = all_contestants()};
  double seconds = plan.turn_length.count();
  std::string scratch = plan.scratch;
  std::string json_path;
  std::uint32_t keys = default_keys;
  bool listing = false;

  CLI::App app("Measures Weir beside other brokers, which it finds on PATH and runs on loopback.");
  app.footer("Exits with 1 if Weir could not be measured, but not for a missed target.");
  add_choice(app, "--workload", plan.workloads, "Run only these workloads");
  add_choice(app, "--only", plan.contestants, "Run only these contestants");
  app.add_option("--repeat", plan.repeats, "Turns for each contestant")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_option("--seconds", seconds, "How long a turn sends, after warming up for a fifth of it")
      ->check(CLI::Range(0.01, 3600.0))
      ->capture_default_str();
  app.add_option("--keys", keys, "How many keys a bucket has")
      ->check(CLI::Range(1000, 10'000'000))
      ->capture_default_str();
  app.add_option("--scratch", scratch, "A folder on the disk to measure")
      ->check(CLI::ExistingDirectory)
      ->capture_default_str();
  app.add_option("--json", json_path, "Also write the results here")->type_name("FILE");
  app.add_flag("--list", listing, "List the contestants and workloads");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (listing) {
    list(plan);
    return 0;
  }
  if (app.count("--workload") == 0) {
    std::erase_if(plan.workloads, std::mem_fn(&Workload::on_request));
  }
  for (Workload& workload : plan.workloads) {
    workload.keys = workload.keys == 0 ? 0 : keys;
  }
  plan.turn_length = Seconds(seconds);
  plan.scratch = scratch;

  const auto save = [&](const std::string& text) {
    if (!json_path.empty() && !(std::ofstream(json_path) << text << std::flush)) {
      throw std::runtime_error("cannot write " + json_path);
    }
  };
  // Finds a bad path before the run rather than after it.
  save("");
  const Results results = run_contest(plan);
  fmt::print("{}", to_markdown(results));
  save(to_json(results));
  return std::ranges::any_of(results.rounds, weir_failed) ? 1 : 0;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    return weir::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "weir-bench: {}\n", error.what());
    return 1;
  }
}
