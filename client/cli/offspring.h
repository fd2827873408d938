#pragma once

#include <sys/types.h>

namespace weir::cli {

/// Signals a child and all its descendants. They stay in our own process group, so that they can
/// use the terminal and end with us, and so cannot be signalled as a group.
void signal_with_offspring(pid_t child, int signal);

}  // namespace weir::cli
