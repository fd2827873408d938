#pragma once

#include "client/cli/cli.h"

namespace weir {

/// `weir backup`: copies what a running broker has on disk into a new data folder.
Result<> backup(const cli::BackupFlags& flags);

}  // namespace weir
