#pragma once

#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/intake.h"
#include "broker/core/replies.h"

namespace weir::core {

/// Publishes a request. If that succeeds, `replies` answers it.
[[nodiscard]] Result<MessageId> ask(CallerId caller, const Ask& command, Context& context,
                                    Intake& intake, Replies& replies);

}  // namespace weir::core
