#include <algorithm>
#include <memory>
#include <utility>

#include "client/src/call.h"
#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/inbox.h"
#include "client/src/session.h"
#include "weir/client.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace {

using detail::Clock;
using Request = v1::TransactRequest;

/// `request` lacks only its producer.
Result<std::vector<Published>> send(detail::Session& session, std::string request,
                                    std::size_t messages) {
  const auto shared = std::make_shared<const std::string>(std::move(request));
  auto producer = session.producers().borrow();
  const std::uint64_t sequence = producer.next_sequence;
  const auto numbered = [&](std::optional<Clock::duration> first_sent_ago) {
    detail::Frame frame{{}, {{*shared, shared}}};
    detail::Numbering{producer.id, sequence, sequence, first_sent_ago}.append_to(
        frame.head, Request::kProducerFieldNumber);
    return frame;
  };
  const auto response = detail::parse<v1::TransactResponse>(
      call(session, "/weir.v1.Broker/Transact", numbered, Clock::now() + session.timeout(),
           detail::Effect::once));
  producer.next_sequence += std::max<std::size_t>(messages, 1);
  session.producers().give_back(std::move(producer));
  if (!response) {
    return tl::unexpected(response.error());
  }
  std::vector<Published> published;
  published.reserve(messages);
  for (const v1::PublishResult& each : response->published()) {
    published.push_back({each.id(), each.duplicate()});
  }
  return published;
}

}  // namespace

Result<std::vector<Published>> Client::transact(std::span<Lease> acks,
                                                const std::vector<Publication>& publishes) {
  Request address;
  address.set_namespace_(session_->namespace_name());
  Result<std::string> request = detail::serialize(address);
  if (!request) {
    return tl::unexpected(request.error());
  }
  for (const Lease& lease : acks) {
    if (!lease.held_) {
      return detail::fail(v1::LEASE_LOST, "a lease is already settled; settle each one once");
    }
    wire::Writer fields(*request);
    wire::put_bytes(fields, Request::kAcksFieldNumber, lease.held_->received.receipt);
  }
  for (const auto& [destination, message] : publishes) {
    detail::append_publication(*request, Request::kPublishesFieldNumber, destination, message);
  }
  if (auto fits = detail::check_transaction(acks.size() + publishes.size(), request->size());
      !fits) {
    return tl::unexpected(fits.error());
  }

  for (const Lease& lease : acks) {
    lease.inbox_->lend(*lease.held_);
  }
  auto published = send(*session_, *std::move(request), publishes.size());
  for (Lease& lease : acks) {
    lease.inbox_->take_back(*lease.held_, published.has_value());
    if (published) {
      lease.held_.reset();
    }
  }
  return published;
}

}  // namespace weir
