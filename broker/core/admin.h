#pragma once

#include "broker/core/breakers.h"
#include "broker/core/catalog.h"
#include "broker/core/commands.h"

namespace weir::core {

/// The requests that define and describe queues, topics and circuits.
class Admin {
 public:
  Admin(const Context& context, Catalog& catalog, Breakers& breakers)
      : context_(context), catalog_(catalog), breakers_(breakers) {}

  [[nodiscard]] Result<Response> apply(const v1::CreateQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListQueuesRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::DeleteQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::CreateTopicRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetTopicRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListTopicsRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::DeleteTopicRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::BindRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::UnbindRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetCircuitRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListCircuitsRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ForceCircuitRequest& request);

 private:
  const Context& context_;
  Catalog& catalog_;
  Breakers& breakers_;
};

}  // namespace weir::core
