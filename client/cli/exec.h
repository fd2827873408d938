#pragma once

#include <string>

#include "weir/message.h"
#include "weir/result.h"
#include "weir/subscription.h"

namespace weir::cli {

/// Runs `command` through `sh -c` for one message, and turns its exit status into an outcome. Fails
/// if it could not be run, which says nothing about the message. The command is ended when
/// the message's stop token fires. Any thread may call.
Result<Outcome> run_command(const std::string& command, const Delivery& delivery);

}  // namespace weir::cli
