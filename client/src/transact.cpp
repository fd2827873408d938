#include "client/src/transact.h"

#include <memory>
#include <utility>

#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/inbox.h"
#include "client/src/session.h"
#include "weir/client.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace detail {

static_assert(int{v1::TransactRequest::kProducerFieldNumber} ==
              v1::AskRequest::kProducerFieldNumber);

Result<Bytes> call_once(Session& session, Multiplexed method, std::string request,
                        std::size_t numbers, Time deadline,
                        const std::function<void(std::string&)>& more) {
  const auto shared = std::make_shared<const std::string>(std::move(request));
  auto producer = session.producers().borrow();
  const std::uint64_t sequence = producer.next_sequence;
  const auto numbered = [&](std::optional<Clock::duration> first_sent_ago) {
    Frame frame{{}, {{*shared, shared}}};
    Numbering{producer.id, sequence, sequence, first_sent_ago}.append_to(
        frame.head, v1::TransactRequest::kProducerFieldNumber);
    if (more) {
      more(frame.head);
    }
    return frame;
  };
  Result<Bytes> answer = call(session, method, numbered, deadline,
                              method == Multiplexed::ask ? Effect::question : Effect::once);
  producer.next_sequence += numbers;
  session.producers().give_back(std::move(producer));
  return answer;
}

Result<Transacted> transact(Session& session, TransactionParts parts) {
  if (auto fits = check_transaction(parts.items(), parts.encoded.size()); !fits) {
    return tl::unexpected(fits.error());
  }
  const std::size_t numbers = parts.numbers();
  const auto response = parse<v1::TransactResponse>(call_once(session, Multiplexed::transact,
                                                              std::move(parts.encoded), numbers,
                                                              Clock::now() + session.timeout()));
  if (!response) {
    return tl::unexpected(response.error());
  }
  Transacted transacted{.revision = response->revision()};
  transacted.published.reserve(response->published_size());
  for (const v1::PublishResult& each : response->published()) {
    transacted.published.push_back({each.id(), each.duplicate()});
  }
  return transacted;
}

}  // namespace detail

Result<Transacted> Client::transact(std::span<Lease> acks,
                                    const std::vector<Publication>& publishes,
                                    const std::vector<Write>& writes) {
  using Request = v1::TransactRequest;
  detail::TransactionParts parts{{}, publishes.size(), writes.size(), acks.size()};
  for (const Lease& lease : acks) {
    if (!lease.held_) {
      return detail::fail(v1::LEASE_LOST, "a lease is already settled; settle each one once");
    }
    wire::Writer fields(parts.encoded);
    wire::put_bytes(fields, Request::kAcksFieldNumber, lease.held_->received.receipt);
  }
  for (const auto& [destination, message] : publishes) {
    detail::append_publication(parts.encoded, Request::kPublishesFieldNumber, destination, message);
  }
  for (const Write& write : writes) {
    detail::append_write(
        parts.encoded, Request::kWritesFieldNumber,
        {write.bucket, write.key, write.action, write.value, {write.if_revision, write.ttl}});
  }

  for (const Lease& lease : acks) {
    lease.inbox_->lend(*lease.held_);
  }
  auto transacted = detail::transact(*session_, std::move(parts));
  for (Lease& lease : acks) {
    lease.inbox_->take_back(*lease.held_, transacted.has_value());
    if (transacted) {
      lease.held_.reset();
    }
  }
  return transacted;
}

}  // namespace weir
