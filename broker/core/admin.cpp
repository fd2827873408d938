#include "broker/core/admin.h"

#include <memory>
#include <utility>

#include "broker/core/settings.h"
#include "broker/core/stats.h"

namespace weir::core {
namespace {

auto describe_queue_at(Time now) {
  return [now](const Queue* queue) { return respond(describe(*queue, now, true)); };
}

Response describe_circuit(const Breaker* circuit) {
  return respond(circuit->describe(true));
}

Response describe_topic(const Topic* topic) {
  return respond(topic->describe(true));
}

template <typename Owner>
auto described_by(const Owner& owner) {
  return [&owner](const auto* thing) { return respond(owner.describe(*thing)); };
}

/// A page's token is the name that it starts at.
template <typename Page, typename Request, typename Named, typename Add>
Result<Response> list(const Request& request, const Named& named, Add add) {
  return check_page_size(request.has_page_size(), request.page_size()).map([&](std::uint64_t room) {
    Page page;
    auto next = named.lower_bound(request.page_token());
    // One item is far less than the margin that this leaves.
    for (std::size_t bytes = 0; next != named.end() && room != 0 && bytes < wire::stock_frame_bytes;
         ++next, --room) {
      bytes += add(page, next->second).ByteSizeLong();
    }
    if (next != named.end()) {
      page.set_next_page_token(next->first);
    }
    return respond(std::move(page));
  });
}

}  // namespace

Result<Response> Admin::apply(const v1::CreateQueueRequest& request) {
  return catalog_.create_queue(request.name(), request.settings())
      .map(describe_queue_at(context_.now.time));
}

Result<Response> Admin::apply(const v1::GetQueueRequest& request) {
  return catalog_.queue(request.name()).map(describe_queue_at(context_.now.time));
}

Result<Response> Admin::apply(const v1::ListQueuesRequest& request) {
  return list<v1::ListQueuesResponse>(
      request, catalog_.queues(), [this](auto& page, const Queue& queue) -> auto& {
        return *page.add_queues() = describe(queue, context_.now.time, false);
      });
}

Result<Response> Admin::apply(const v1::UpdateQueueRequest& request) {
  return catalog_.lasting_queue(request.name())
      .and_then([&](Queue* queue) {
        return catalog_.update_queue(*queue, request.settings()).map([&] { return queue; });
      })
      .map(describe_queue_at(context_.now.time));
}

Result<Response> Admin::apply(const v1::PauseQueueRequest& request) {
  return set_paused(request.name(), true);
}

Result<Response> Admin::apply(const v1::ResumeQueueRequest& request) {
  return set_paused(request.name(), false);
}

Result<Response> Admin::set_paused(const std::string& name, bool paused) {
  return catalog_.lasting_queue(name).map([&](Queue* queue) {
    catalog_.set_paused(*queue, paused);
    context_.log.push_back(fmt::format("queue {} is {}", name, paused ? "paused" : "resumed"));
    return describe_queue_at(context_.now.time)(queue);
  });
}

Result<Response> Admin::apply(const v1::ResumeGroupRequest& request) {
  if (request.message_group().empty() && !request.all()) {
    return refuse(v1::INVALID_REQUEST, "give a message_group, or all");
  }
  return catalog_.lasting_queue(request.queue()).map([&](const Queue* queue) {
    Groups& groups = queue->backlog().groups();
    v1::ResumeGroupResponse response;
    response.set_resumed(request.all() ? groups.resume_all()
                                       : groups.resume(group_named(request.message_group())));
    return respond(std::move(response));
  });
}

Result<Response> Admin::apply(const v1::DeleteQueueRequest& request) {
  return catalog_.queue(request.name()).map([&](Queue* queue) {
    errands_.cancel_all(*queue);
    catalog_.delete_queue(*queue);
    return respond<v1::DeleteQueueResponse>();
  });
}

Result<Response> Admin::apply(const v1::CreateTopicRequest& request) {
  return catalog_.create_topic(request.name(), request.settings()).map(describe_topic);
}

Result<Response> Admin::apply(const v1::GetTopicRequest& request) {
  return catalog_.topic(request.name()).map(describe_topic);
}

Result<Response> Admin::apply(const v1::ListTopicsRequest& request) {
  return list<v1::ListTopicsResponse>(request, catalog_.topics(),
                                      [](auto& page, const Topic& topic) -> auto& {
                                        return *page.add_topics() = topic.describe(false);
                                      });
}

Result<Response> Admin::apply(const v1::DeleteTopicRequest& request) {
  return catalog_.topic(request.name()).map([&](Topic* topic) {
    catalog_.delete_topic(*topic);
    return respond<v1::DeleteTopicResponse>();
  });
}

Result<Response> Admin::apply(const v1::BindRequest& request) {
  return catalog_.topic(request.topic())
      .and_then([&](Topic* topic) { return catalog_.bind(*topic, request.binding()); })
      .map([] { return respond<v1::BindResponse>(); });
}

Result<Response> Admin::apply(const v1::UnbindRequest& request) {
  return catalog_.topic(request.topic())
      .and_then([&](Topic* topic) { return catalog_.unbind(*topic, request.binding()); })
      .map([] { return respond<v1::UnbindResponse>(); });
}

Result<Response> Admin::apply(const v1::GetCircuitRequest& request) {
  return breakers_.circuit(request.name()).map(describe_circuit);
}

Result<Response> Admin::apply(const v1::ListCircuitsRequest& request) {
  return list<v1::ListCircuitsResponse>(request, breakers_.circuits(),
                                        [](auto& page, const Breaker& circuit) -> auto& {
                                          return *page.add_circuits() = circuit.describe();
                                        });
}

Result<Response> Admin::apply(const v1::ForceCircuitRequest& request) {
  return breakers_.force(request).map(describe_circuit);
}

Result<Response> Admin::apply(const v1::GetJobRequest& request) {
  return errands_.jobs().find(request.id()).map([](const v1::Job* job) { return respond(*job); });
}

Result<Response> Admin::apply(const v1::ListJobsRequest& /*request*/) {
  return respond(errands_.jobs().list());
}

Result<Response> Admin::apply(const v1::CancelJobRequest& request) {
  return errands_.cancel(request.id());
}

Result<Response> Admin::apply(const v1::CreateBucketRequest& request) {
  return buckets_.create(request.name(), request.settings()).map(described_by(buckets_));
}

Result<Response> Admin::apply(const v1::GetBucketRequest& request) {
  return buckets_.bucket(request.name()).map(described_by(buckets_));
}

Result<Response> Admin::apply(const v1::ListBucketsRequest& request) {
  return list<v1::ListBucketsResponse>(request, buckets_.all(),
                                       [this](auto& page, const Bucket* bucket) -> auto& {
                                         return *page.add_buckets() = buckets_.describe(*bucket);
                                       });
}

Result<Response> Admin::apply(const v1::DeleteBucketRequest& request) {
  return buckets_.bucket(request.name()).map([&](Bucket* bucket) {
    buckets_.remove(*bucket);
    return respond<v1::DeleteBucketResponse>();
  });
}

Result<Response> Admin::apply(const v1::CreateScheduleRequest& request) {
  return schedules_.create(request.name(), request.settings()).map(described_by(schedules_));
}

Result<Response> Admin::apply(const v1::GetScheduleRequest& request) {
  return schedules_.schedule(request.name()).map(described_by(schedules_));
}

Result<Response> Admin::apply(const v1::ListSchedulesRequest& request) {
  return list<v1::ListSchedulesResponse>(
      request, schedules_.all(), [this](auto& page, const auto& schedule) -> auto& {
        return *page.add_schedules() = schedules_.describe(schedule);
      });
}

Result<Response> Admin::apply(const v1::UpdateScheduleRequest& request) {
  return schedules_.schedule(request.name())
      .and_then([&](auto* schedule) { return schedules_.update(*schedule, request.settings()); })
      .map(described_by(schedules_));
}

Result<Response> Admin::apply(const v1::DeleteScheduleRequest& request) {
  return schedules_.schedule(request.name()).map([&](auto* schedule) {
    schedules_.remove(*schedule);
    return respond<v1::DeleteScheduleResponse>();
  });
}

}  // namespace weir::core
