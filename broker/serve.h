#pragma once

#include "client/cli/cli.h"

namespace weir {

/// Runs a broker until SIGTERM or SIGINT, and returns the exit status.
int serve(const cli::ServeFlags& flags);

}  // namespace weir
