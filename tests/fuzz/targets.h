#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fuzz/input.h"
#include "tests/simulation/trace.h"

namespace weir::fuzz {

using simulation::require;
using Seeds = std::vector<std::string>;

/// The same each time.
[[nodiscard]] Seeds random_seeds(std::size_t count, std::size_t bytes);

/// Each throws, or trips a sanitizer, if the input shows a fault.
void fuzz_commands(Input input);
void fuzz_cron(Input input);
void fuzz_files(Input input);
void fuzz_records(Input input);
void fuzz_routing(Input input);
void fuzz_values(Input input);
void fuzz_wire(Input input);

[[nodiscard]] Seeds cron_seeds();
[[nodiscard]] Seeds routing_seeds();
[[nodiscard]] Seeds value_seeds();
[[nodiscard]] Seeds wire_seeds();

struct Target {
  std::string_view name;
  void (*run)(Input input);
  Seeds (*seeds)();
};

inline constexpr std::array targets{
    Target{"commands", fuzz_commands, [] { return random_seeds(50, 2000); }},
    Target{"cron", fuzz_cron, cron_seeds},
    Target{"files", fuzz_files, [] { return random_seeds(300, 300); }},
    Target{"records", fuzz_records, [] { return random_seeds(100, 200); }},
    Target{"routing", fuzz_routing, routing_seeds},
    Target{"values", fuzz_values, value_seeds},
    Target{"wire", fuzz_wire, wire_seeds},
};

/// Keeps Protobuf and the runtime from logging each bad input.
void silence_logs();

}  // namespace weir::fuzz
