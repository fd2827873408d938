#include "broker/core/admin.h"

#include <memory>
#include <utility>

#include "broker/core/settings.h"

namespace weir::core {
namespace {

template <typename Proto>
Response respond(Proto proto = {}) {
  return std::make_shared<const Proto>(std::move(proto));
}

Response describe_queue(const Queue* queue) {
  return respond(queue->describe());
}

Response describe_topic(const Topic* topic) {
  return respond(topic->describe(true));
}

/// A page's token is the name that it starts at.
template <typename Page, typename Request, typename Named, typename Add>
Result<Response> list(const Request& request, const Named& named, Add add) {
  return check_page_size(request.has_page_size(), request.page_size()).map([&](std::uint64_t room) {
    Page page;
    auto next = named.lower_bound(request.page_token());
    for (; next != named.end() && room != 0; ++next, --room) {
      add(page, next->second);
    }
    if (next != named.end()) {
      page.set_next_page_token(next->first);
    }
    return respond(std::move(page));
  });
}

}  // namespace

Result<Response> administer(Catalog& catalog, const v1::CreateQueueRequest& request) {
  return catalog.create_queue(request.name(), request.settings()).map(describe_queue);
}

Result<Response> administer(Catalog& catalog, const v1::GetQueueRequest& request) {
  return catalog.queue(request.name()).map(describe_queue);
}

Result<Response> administer(Catalog& catalog, const v1::ListQueuesRequest& request) {
  return list<v1::ListQueuesResponse>(
      request, catalog.queues(),
      [](auto& page, const Queue& queue) { *page.add_queues() = queue.describe(); });
}

Result<Response> administer(Catalog& catalog, const v1::DeleteQueueRequest& request) {
  return catalog.queue(request.name()).map([&](Queue* queue) {
    catalog.delete_queue(*queue);
    return respond<v1::DeleteQueueResponse>();
  });
}

Result<Response> administer(Catalog& catalog, const v1::CreateTopicRequest& request) {
  return catalog.create_topic(request.name(), request.settings()).map(describe_topic);
}

Result<Response> administer(Catalog& catalog, const v1::GetTopicRequest& request) {
  return catalog.topic(request.name()).map(describe_topic);
}

Result<Response> administer(Catalog& catalog, const v1::ListTopicsRequest& request) {
  return list<v1::ListTopicsResponse>(
      request, catalog.topics(),
      [](auto& page, const Topic& topic) { *page.add_topics() = topic.describe(false); });
}

Result<Response> administer(Catalog& catalog, const v1::DeleteTopicRequest& request) {
  return catalog.topic(request.name()).map([&](Topic* topic) {
    catalog.delete_topic(*topic);
    return respond<v1::DeleteTopicResponse>();
  });
}

Result<Response> administer(Catalog& catalog, const v1::BindRequest& request) {
  return catalog.topic(request.topic())
      .and_then([&](Topic* topic) { return catalog.bind(*topic, request.binding()); })
      .map([] { return respond<v1::BindResponse>(); });
}

Result<Response> administer(Catalog& catalog, const v1::UnbindRequest& request) {
  return catalog.topic(request.topic())
      .and_then([&](Topic* topic) { return catalog.unbind(*topic, request.binding()); })
      .map([] { return respond<v1::UnbindResponse>(); });
}

}  // namespace weir::core
