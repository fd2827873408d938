#pragma once

#include "broker/core/breakers.h"
#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/errands.h"

namespace weir::core {

/// The requests that define and describe queues, topics, circuits and jobs.
class Admin {
 public:
  Admin(Context& context, Catalog& catalog, Breakers& breakers, Errands& errands)
      : context_(context), catalog_(catalog), breakers_(breakers), errands_(errands) {}

  [[nodiscard]] Result<Response> apply(const v1::CreateQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListQueuesRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::UpdateQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::PauseQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ResumeQueueRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ResumeGroupRequest& request);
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
  [[nodiscard]] Result<Response> apply(const v1::GetJobRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListJobsRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::CancelJobRequest& request);

 private:
  [[nodiscard]] Result<Response> set_paused(const std::string& name, bool paused);

  Context& context_;
  Catalog& catalog_;
  Breakers& breakers_;
  Errands& errands_;
};

}  // namespace weir::core
