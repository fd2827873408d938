#pragma once

#include "client/cli/cli.h"

namespace weir {

/// `weir check`: reads all of a data folder that is not in use, and perhaps salvages it.
Result<> check(const cli::CheckFlags& flags);

}  // namespace weir
