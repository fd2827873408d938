#pragma once

#include "broker/core/catalog.h"
#include "broker/core/commands.h"

/// The requests that define and describe queues and topics.
namespace weir::core {

[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::CreateQueueRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::GetQueueRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::ListQueuesRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::DeleteQueueRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::CreateTopicRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::GetTopicRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::ListTopicsRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::DeleteTopicRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::BindRequest& request);
[[nodiscard]] Result<Response> administer(Catalog& catalog, const v1::UnbindRequest& request);

}  // namespace weir::core
