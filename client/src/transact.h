#pragma once

#include <string>

#include "client/src/call.h"
#include "weir/outcome.h"
#include "weir/transaction.h"

namespace weir::detail {

/// Sends a request that the broker must run at most once. `request` has all its fields but the
/// producer, and takes so many of that one's `numbers`. `more` may add to each try.
Result<Bytes> call_once(Session& session, Multiplexed method, std::string request,
                        std::size_t numbers, Time deadline,
                        const std::function<void(std::string&)>& more = {});

/// `parts` is encoded as a `v1::TransactRequest`.
Result<Transacted> transact(Session& session, TransactionParts parts);

}  // namespace weir::detail
