#include "weir/outcome.h"

#include <stdexcept>
#include <utility>

#include "client/src/encoding.h"
#include "client/src/pending_writes.h"
#include "weir/batch.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace {

Outcome& with_write(Outcome& outcome, const detail::WriteView& write) {
  detail::append_write(outcome.parts.encoded, v1::Settlement::kWritesFieldNumber, write);
  ++outcome.parts.writes;
  if (write.action != Write::Action::check) {
    outcome.parts.keys.push_back(detail::hash_of_key(write.bucket, write.key));
  }
  return outcome;
}

}  // namespace

Outcome& Outcome::and_publish(std::string_view destination, const Message& message) & {
  detail::append_publication(parts.encoded, v1::Settlement::kPublishesFieldNumber, destination,
                             message);
  ++parts.messages;
  return *this;
}

Outcome Outcome::and_publish(std::string_view destination, const Message& message) && {
  return std::move(and_publish(destination, message));
}

Outcome& Outcome::and_reply(const Delivery& request, Message reply) & {
  reply.correlation_id = request.correlation_id();
  return request.reply_to().empty() ? *this : and_publish(request.reply_to(), reply);
}

Outcome Outcome::and_reply(const Delivery& request, Message reply) && {
  return std::move(and_reply(request, std::move(reply)));
}

Outcome& Outcome::and_put(std::string_view bucket, std::string_view key, std::string_view value,
                          const PutOptions& options) & {
  return with_write(*this, {bucket, key, Write::Action::put, value, options});
}

Outcome Outcome::and_put(std::string_view bucket, std::string_view key, std::string_view value,
                         const PutOptions& options) && {
  return std::move(and_put(bucket, key, value, options));
}

Outcome& Outcome::and_erase(std::string_view bucket, std::string_view key,
                            std::optional<std::uint64_t> if_revision) & {
  return with_write(*this, {bucket, key, Write::Action::erase, {}, {if_revision}});
}

Outcome Outcome::and_erase(std::string_view bucket, std::string_view key,
                           std::optional<std::uint64_t> if_revision) && {
  return std::move(and_erase(bucket, key, if_revision));
}

Outcome& Outcome::and_check(std::string_view bucket, std::string_view key,
                            std::uint64_t revision) & {
  return with_write(*this, {bucket, key, Write::Action::check, {}, {revision}});
}

Outcome Outcome::and_check(std::string_view bucket, std::string_view key,
                           std::uint64_t revision) && {
  return std::move(and_check(bucket, key, revision));
}

Outcome ack() {
  return {.action = Outcome::Action::ack};
}

Outcome nack(std::string error_type, std::string error_text, std::optional<Duration> delay) {
  return {Outcome::Action::nack, {std::move(error_type), std::move(error_text)}, delay};
}

Outcome reject(std::string error_text, std::string error_type) {
  return {Outcome::Action::reject, {std::move(error_type), std::move(error_text)}};
}

Outcome release() {
  return {.action = Outcome::Action::release};
}

void Batch::settle(std::size_t index, Outcome outcome) {
  if (index >= size()) {
    throw std::out_of_range("the batch has no message at that index");
  }
  outcomes_.insert_or_assign(index, std::move(outcome));
}

}  // namespace weir
