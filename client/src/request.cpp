#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "client/src/durations.h"
#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/parcel.h"
#include "client/src/session.h"
#include "client/src/transact.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"
#include "weir/client.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace {

Gathered read_gathered(const detail::Bytes& answer) {
  using Fields = v1::AskResponse;
  Gathered gathered;
  for (Delivery& reply : detail::read_deliveries(answer, Fields::kRepliesFieldNumber)) {
    gathered.replies.push_back({std::move(reply), {}});
  }
  auto reply = gathered.replies.begin();
  for (wire::Reader reader = wire::read(answer.view); reader.next();) {
    if (reader.tag_and_type() == wire::bytes_field(Fields::kRepliersFieldNumber) &&
        reply != gathered.replies.end()) {
      reply++->queue = reader.get_string();
    } else if (reader.tag_and_type() == wire::number_field(Fields::kReachedFieldNumber)) {
      gathered.reached = reader.get_uint32();
    } else if (reader.tag_and_type() == wire::number_field(Fields::kDroppedFieldNumber)) {
      gathered.dropped = reader.get_uint32();
    } else {
      reader.skip();
    }
  }
  return gathered;
}

}  // namespace

Result<Gathered> Client::gather(std::string_view destination, const Message& message,
                                const GatherOptions& options) {
  using Fields = v1::AskRequest;
  constexpr Duration longest = wire::max_request_timeout;
  const Duration timeout = options.timeout.value_or(std::min(session_->timeout(), longest));
  if (timeout <= Duration::zero() || timeout > longest) {
    return detail::fail(v1::INVALID_SETTING,
                        fmt::format("timeout is {} ms; give 1 ms to an hour", timeout.count()));
  }
  const detail::Encoding encoding(message);
  if (!encoding.fits_a_frame()) {
    return tl::unexpected(encoding.too_large());
  }
  std::string request;
  wire::Writer fields(request);
  wire::put_bytes(fields, Fields::kDestinationFieldNumber, destination);
  if (options.max_replies) {
    fields.add_uint32(Fields::kMaxRepliesFieldNumber, *options.max_replies);
  }
  encoding.append_to(request, Fields::kMessageFieldNumber);

  const detail::Time deadline = detail::Clock::now() + timeout;
  const auto tries = std::make_shared<std::atomic<int>>();
  const auto add_time_left = [deadline, tries](std::string& frame) {
    ++*tries;
    const auto left = std::chrono::ceil<Duration>(deadline - detail::Clock::now());
    wire::Writer more(frame);
    wire::put_bytes(more, Fields::kTimeoutFieldNumber,
                    detail::to_proto(std::max(left, Duration(1))).SerializeAsString());
  };
  const auto answer = detail::call_once(*session_, detail::Multiplexed::ask, std::move(request), 1,
                                        deadline, add_time_left);
  if (!answer) {
    Error error = answer.error();
    if (*tries > 1 && detail::has_reason(error, v1::NO_REPLY)) {
      error.message +=
          ". The request had to be sent again, so a broken connection may have lost the reply";
    }
    return tl::unexpected(std::move(error));
  }
  try {
    return read_gathered(*answer);
  } catch (const protozero::exception&) {
    return detail::garbled();
  }
}

Result<Delivery> Client::request(std::string_view destination, const Message& message,
                                 const RequestOptions& options) {
  auto gathered = gather(destination, message, {options.timeout, 1});
  if (!gathered) {
    return tl::unexpected(gathered.error());
  }
  if (gathered->replies.empty()) {
    return detail::fail(v1::NO_REPLY,
                        fmt::format("none of the {} queues that topic {} reached replied in time",
                                    gathered->reached, wire::quote(destination)));
  }
  return std::move(gathered->replies.front().message);
}

}  // namespace weir
