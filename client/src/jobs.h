#pragma once

#include "weir/definitions.h"
#include "weir/jobs.h"
#include "weir/result.h"
#include "weir/v1/admin.pb.h"

/// Filters, rates and jobs, between the SDK's structs and the API's messages.
namespace weir::detail {

[[nodiscard]] Result<v1::Filter> to_proto(const Filter& filter);
[[nodiscard]] v1::Rate to_proto(const Rate& rate);

[[nodiscard]] Rate from_proto(const v1::Rate& rate);
[[nodiscard]] Job from_proto(const v1::Job& job);
[[nodiscard]] MessageCounts from_proto(const v1::CountMessagesResponse& counts);

}  // namespace weir::detail
