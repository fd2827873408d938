#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "bench/clock.h"

namespace weir::bench {

/// Empty if there is no such file.
std::string read_file(const std::filesystem::path& path);

/// The rest of the first line that holds `label`, without leading blanks and colons.
std::string text_after(std::string_view text, std::string_view label);

/// Looks on PATH and then in /usr/sbin. Throws if it is in neither.
std::filesystem::path find_program(std::string_view name);

/// A loopback port that nothing listens on.
std::uint16_t free_port();

/// User and system time, over all of a process's threads.
Seconds cpu_time(pid_t process);

/// Processor, memory, kernel, and the file system of `folder`.
std::string describe_machine(const std::filesystem::path& folder);

}  // namespace weir::bench
