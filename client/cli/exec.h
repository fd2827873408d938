#pragma once

#include <string>

#include "client/cli/portion.h"
#include "weir/message.h"
#include "weir/outcome.h"
#include "weir/result.h"

/// Each of these runs `command` through `sh -c`, and turns its exit status into an outcome. It
/// fails if the command could not be run, which says nothing about the message. The command is
/// ended when a message's stop token fires. Any thread may call.
namespace weir::cli {

Result<Outcome> run_command(const std::string& command, const Delivery& delivery);

/// An ack carries what the command printed, as the reply.
Result<Outcome> run_for_reply(const std::string& command, const Delivery& request);

/// The command reads a line for each message: its body, or with `json` an object. Fails too if a
/// body would pass for several.
Result<Outcome> run_for_batch(const std::string& command, const Portion& batch, bool by_group,
                              bool json);

}  // namespace weir::cli
