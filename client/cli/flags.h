#pragma once

#include <variant>

#include "client/cli/cli.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"

namespace weir::cli {

/// The help or the version, when that is all that was asked for.
struct Answer {
  std::string text;
};

struct Invocation {
  ClientFlags flags;
  std::variant<Answer, ServeFlags, CheckFlags, BackupFlags, Command> verb;
};

/// Reads the arguments and WEIR_SERVER.
Result<Invocation> parse_flags(int argc, char** argv);

}  // namespace weir::cli
