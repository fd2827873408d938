#include <fmt/core.h>

#include <array>
#include <thread>
#include <utility>

#include "client/src/asking.h"
#include "client/src/definitions.h"
#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/identity.h"
#include "client/src/jobs.h"
#include "client/src/parcel.h"
#include "client/src/session.h"
#include "client/src/stats.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/wire/limits.h"
#include "weir/client.h"
#include "weir/v1/namespaces.pb.h"

namespace weir {
namespace {

using detail::Bytes;
using detail::Clock;
using detail::describe;
using detail::Effect;
using detail::garbled;
using detail::list;
using detail::named;
using detail::parse;
using detail::Session;

Result<Bytes> ask_namespaces(Session& session, const std::string& method,
                             const google::protobuf::Message& request,
                             Effect effect = Effect::repeatable) {
  return call(session, "/weir.v1.Namespaces/" + method, request, Clock::now() + session.timeout(),
              effect);
}

/// Asks about those of a queue's messages that pass `filter`.
template <typename Request>
Result<Bytes> ask_about(Session& session, const std::string& method, Request request,
                        std::string_view queue, const Filter& filter,
                        Effect effect = Effect::repeatable) {
  request.set_queue(std::string(queue));
  // To a purge, an empty filter is not the same as none.
  if (filter != Filter()) {
    auto proto = detail::to_proto(filter);
    if (!proto) {
      return tl::unexpected(proto.error());
    }
    *request.mutable_filter() = *std::move(proto);
  }
  return ask(session, method, std::move(request), effect);
}

template <typename Request>
Request about(std::string_view topic, const Binding& binding) {
  Request request;
  request.set_topic(std::string(topic));
  *request.mutable_binding() = detail::to_proto(binding);
  return request;
}

template <typename Request, typename Options>
Result<Job> start_job(Session& session, const std::string& method, Request request,
                      std::string_view queue, const Options& options) {
  const std::string id = options.job_id.empty() ? detail::new_unique_id() : options.job_id;
  request.set_dry_run(options.dry_run);
  request.set_job_id(options.dry_run ? "" : id);
  auto job =
      describe<Job, v1::Job>(ask_about(session, method, std::move(request), queue, options.filter,
                                       options.dry_run ? Effect::repeatable : Effect::once));
  if (!job && detail::has_reason(job.error(), v1::OUTCOME_UNKNOWN)) {
    job.error().message = fmt::format("job {} may be running: {}", id, job.error().message);
  }
  return job;
}

template <typename Request>
Result<Job> ask_job(Session& session, const std::string& method, std::string_view id) {
  Request request;
  request.set_id(std::string(id));
  return describe<Job, v1::Job>(ask(session, method, std::move(request)));
}

Result<std::uint64_t> resume_groups(Session& session, std::string_view queue,
                                    v1::ResumeGroupRequest request) {
  request.set_queue(std::string(queue));
  const auto response =
      parse<v1::ResumeGroupResponse>(ask(session, "Admin/ResumeGroup", std::move(request)));
  if (!response) {
    return tl::unexpected(response.error());
  }
  return response->resumed();
}

}  // namespace

Result<QueueInfo> Client::create_queue(std::string_view name, const QueueSettings& settings) {
  auto request = named<v1::CreateQueueRequest>(name);
  *request.mutable_settings() = detail::to_proto(settings);
  return describe<QueueInfo, v1::Queue>(ask(*session_, "Admin/CreateQueue", std::move(request)));
}

Result<QueueInfo> Client::get_queue(std::string_view name) {
  return describe<QueueInfo, v1::Queue>(
      ask(*session_, "Admin/GetQueue", named<v1::GetQueueRequest>(name)));
}

Result<std::vector<QueueInfo>> Client::list_queues() {
  return list<QueueInfo, v1::ListQueuesRequest, v1::ListQueuesResponse>(
      *session_, "Admin/ListQueues", [](const auto& page) -> const auto& { return page.queues(); });
}

Result<QueueInfo> Client::update_queue(std::string_view name, const QueueSettings& settings) {
  auto request = named<v1::UpdateQueueRequest>(name);
  *request.mutable_settings() = detail::to_proto(settings);
  return describe<QueueInfo, v1::Queue>(ask(*session_, "Admin/UpdateQueue", std::move(request)));
}

Result<QueueInfo> Client::pause_queue(std::string_view name) {
  return describe<QueueInfo, v1::Queue>(
      ask(*session_, "Admin/PauseQueue", named<v1::PauseQueueRequest>(name)));
}

Result<QueueInfo> Client::resume_queue(std::string_view name) {
  return describe<QueueInfo, v1::Queue>(
      ask(*session_, "Admin/ResumeQueue", named<v1::ResumeQueueRequest>(name)));
}

Result<std::uint64_t> Client::resume_group(std::string_view queue, std::string_view message_group) {
  v1::ResumeGroupRequest request;
  request.set_message_group(std::string(message_group));
  return resume_groups(*session_, queue, std::move(request));
}

Result<std::uint64_t> Client::resume_all_groups(std::string_view queue) {
  v1::ResumeGroupRequest request;
  request.set_all(true);
  return resume_groups(*session_, queue, std::move(request));
}

Result<> Client::delete_queue(std::string_view name) {
  return done(
      ask(*session_, "Admin/DeleteQueue", named<v1::DeleteQueueRequest>(name), Effect::removal));
}

Result<PeekPage> Client::peek(std::string_view queue, const PeekOptions& options) {
  v1::PeekRequest request;
  request.set_page_size(options.page_size);
  request.set_page_token(options.page_token);
  const auto answer = ask_about(*session_, "Admin/Peek", std::move(request), queue, options.filter);
  if (!answer) {
    return tl::unexpected(answer.error());
  }
  try {
    PeekPage page{detail::read_deliveries(*answer, v1::PeekResponse::kMessagesFieldNumber)};
    page.next_page_token =
        detail::find_field(answer->view, v1::PeekResponse::kNextPageTokenFieldNumber).value_or("");
    return page;
  } catch (const protozero::exception&) {
    return garbled();
  }
}

Result<MessageCounts> Client::count_messages(std::string_view queue, const Filter& filter) {
  return describe<MessageCounts, v1::CountMessagesResponse>(
      ask_about(*session_, "Admin/CountMessages", v1::CountMessagesRequest(), queue, filter));
}

Result<> Client::dead_letter_message(std::string_view queue, std::string_view id) {
  v1::DeadLetterMessageRequest request;
  request.set_queue(std::string(queue));
  request.set_id(std::string(id));
  return done(ask(*session_, "Admin/DeadLetterMessage", std::move(request), Effect::removal));
}

Result<Job> Client::purge(std::string_view queue, const PurgeOptions& options) {
  return start_job(*session_, "Admin/Purge", v1::PurgeRequest(), queue, options);
}

Result<Job> Client::redrive(std::string_view queue, const RedriveOptions& options) {
  v1::RedriveRequest request;
  if (options.rate != Rate()) {
    *request.mutable_rate() = detail::to_proto(options.rate);
  }
  return start_job(*session_, "Admin/Redrive", std::move(request), queue, options);
}

Result<Job> Client::get_job(std::string_view id) {
  return ask_job<v1::GetJobRequest>(*session_, "Admin/GetJob", id);
}

Result<std::vector<Job>> Client::list_jobs() {
  const auto response =
      parse<v1::ListJobsResponse>(ask(*session_, "Admin/ListJobs", v1::ListJobsRequest()));
  if (!response) {
    return tl::unexpected(response.error());
  }
  std::vector<Job> jobs;
  for (const v1::Job& job : response->jobs()) {
    jobs.push_back(detail::from_proto(job));
  }
  return jobs;
}

Result<Job> Client::cancel_job(std::string_view id) {
  return ask_job<v1::CancelJobRequest>(*session_, "Admin/CancelJob", id);
}

Result<TopicInfo> Client::create_topic(std::string_view name, const TopicSettings& settings) {
  if (settings.unrouted && settings.unrouted_queue) {
    return detail::fail(v1::INVALID_SETTING, "unrouted and unrouted_queue are both set; give one");
  }
  auto request = named<v1::CreateTopicRequest>(name);
  *request.mutable_settings() = detail::to_proto(settings);
  return describe<TopicInfo, v1::Topic>(ask(*session_, "Admin/CreateTopic", std::move(request)));
}

Result<TopicInfo> Client::get_topic(std::string_view name) {
  return describe<TopicInfo, v1::Topic>(
      ask(*session_, "Admin/GetTopic", named<v1::GetTopicRequest>(name)));
}

Result<std::vector<TopicInfo>> Client::list_topics() {
  return list<TopicInfo, v1::ListTopicsRequest, v1::ListTopicsResponse>(
      *session_, "Admin/ListTopics", [](const auto& page) -> const auto& { return page.topics(); });
}

Result<> Client::delete_topic(std::string_view name) {
  return done(
      ask(*session_, "Admin/DeleteTopic", named<v1::DeleteTopicRequest>(name), Effect::removal));
}

Result<> Client::bind(std::string_view topic, const Binding& binding) {
  return done(ask(*session_, "Admin/Bind", about<v1::BindRequest>(topic, binding)));
}

Result<> Client::unbind(std::string_view topic, const Binding& binding) {
  return done(
      ask(*session_, "Admin/Unbind", about<v1::UnbindRequest>(topic, binding), Effect::removal));
}

Result<BreakerInfo> Client::get_circuit(std::string_view name) {
  return describe<BreakerInfo, v1::Breaker>(
      ask(*session_, "Admin/GetCircuit", named<v1::GetCircuitRequest>(name)));
}

Result<std::vector<BreakerInfo>> Client::list_circuits() {
  return list<BreakerInfo, v1::ListCircuitsRequest, v1::ListCircuitsResponse>(
      *session_, "Admin/ListCircuits",
      [](const auto& page) -> const auto& { return page.circuits(); });
}

Result<BreakerInfo> Client::force_circuit(std::string_view name, Force force) {
  using Request = v1::ForceCircuitRequest;
  constexpr std::array forces{Request::OPEN, Request::CLOSED, Request::RESET};
  auto request = named<Request>(name);
  request.set_force(forces.at(static_cast<std::size_t>(force)));
  return describe<BreakerInfo, v1::Breaker>(
      ask(*session_, "Admin/ForceCircuit", std::move(request)));
}

Result<> Client::create_namespace(std::string_view name) {
  return done(
      ask_namespaces(*session_, "CreateNamespace", named<v1::CreateNamespaceRequest>(name)));
}

Result<std::vector<std::string>> Client::list_namespaces() {
  const auto response = parse<v1::ListNamespacesResponse>(
      ask_namespaces(*session_, "ListNamespaces", v1::ListNamespacesRequest()));
  if (!response) {
    return tl::unexpected(response.error());
  }
  std::vector<std::string> names;
  for (const v1::Namespace& each : response->namespaces()) {
    names.push_back(each.name());
  }
  return names;
}

Result<> Client::delete_namespace(std::string_view name) {
  return done(ask_namespaces(*session_, "DeleteNamespace", named<v1::DeleteNamespaceRequest>(name),
                             Effect::removal));
}

Result<bool> Client::has_disk_space() {
  using grpc::health::v1::HealthCheckResponse;
  grpc::health::v1::HealthCheckRequest request;
  request.set_service("weir.v1.Publishing");
  const auto response = parse<HealthCheckResponse>(
      call(*session_, "/grpc.health.v1.Health/Check", request, Clock::now() + session_->timeout()));
  if (!response) {
    return tl::unexpected(response.error());
  }
  return response->status() == HealthCheckResponse::SERVING;
}

Result<> Client::health() {
  using grpc::health::v1::HealthCheckRequest;
  using grpc::health::v1::HealthCheckResponse;
  const detail::Time deadline = Clock::now() + session_->timeout();
  detail::Backoff backoff(detail::first_reconnect_wait);
  while (true) {
    const auto response = parse<HealthCheckResponse>(
        call(*session_, "/grpc.health.v1.Health/Check", HealthCheckRequest(), deadline));
    if (!response) {
      return tl::unexpected(response.error());
    }
    if (response->status() == HealthCheckResponse::SERVING) {
      return {};
    }
    std::this_thread::sleep_until(std::min(Clock::now() + backoff.next(), deadline));
    if (Clock::now() >= deadline) {
      return detail::fail(v1::BROKER_UNREACHABLE,
                          "the broker is running but does not serve; its log says why");
    }
  }
}

}  // namespace weir
