#pragma once

#include "broker/core/breakers.h"
#include "broker/core/buckets.h"
#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/errands.h"
#include "broker/core/schedules.h"

namespace weir::core {

/// The requests that define and describe queues, topics, circuits, jobs, buckets and schedules.
class Admin {
 public:
  Admin(Context& context, Catalog& catalog, Breakers& breakers, Errands& errands, Buckets& buckets,
        Schedules& schedules)
      : context_(context),
        catalog_(catalog),
        breakers_(breakers),
        errands_(errands),
        buckets_(buckets),
        schedules_(schedules) {}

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
  [[nodiscard]] Result<Response> apply(const v1::CreateBucketRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetBucketRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListBucketsRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::DeleteBucketRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::CreateScheduleRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::GetScheduleRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::ListSchedulesRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::UpdateScheduleRequest& request);
  [[nodiscard]] Result<Response> apply(const v1::DeleteScheduleRequest& request);

 private:
  [[nodiscard]] Result<Response> set_paused(const std::string& name, bool paused);

  Context& context_;
  Catalog& catalog_;
  Breakers& breakers_;
  Errands& errands_;
  Buckets& buckets_;
  Schedules& schedules_;
};

}  // namespace weir::core
