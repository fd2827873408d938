#include "client/src/call.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "client/src/errors.h"
#include "client/src/session.h"
#include "proto/wire/text.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

using google::protobuf::FieldDescriptor;

Result<> check_text(const std::string& field, const std::string& text) {
  if (wire::is_utf8(text)) {
    return {};
  }
  const bool is_name = field != "routing_key" && field != "where" && field != "page_token" &&
                       field != "key" && field != "prefix" && field != "cron" &&
                       field != "time_zone";
  return fail(is_name ? v1::INVALID_NAME : v1::INVALID_SETTING,
              fmt::format("{} {} is not UTF-8", field, wire::quote(text)));
}

Result<> check_text(const google::protobuf::Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  Result<> checked;
  for (const FieldDescriptor* field : fields) {
    const bool is_text = field->type() == FieldDescriptor::TYPE_STRING;
    if (is_text && field->is_repeated()) {
      for (int i = 0; checked && i < reflection.FieldSize(message, field); ++i) {
        checked = check_text(field->name(), reflection.GetRepeatedString(message, field, i));
      }
    } else if (is_text) {
      checked = check_text(field->name(), reflection.GetString(message, field));
    } else if (field->type() == FieldDescriptor::TYPE_MESSAGE && !field->is_repeated()) {
      checked = check_text(reflection.GetMessage(message, field));
    }
    if (!checked) {
      break;
    }
  }
  return checked;
}

/// One try at a call. The caller keeps the deadline itself, because gRPC's does not end a call that
/// is stuck behind a write to a frozen broker.
class Attempt final : public StreamListener, public std::enable_shared_from_this<Attempt> {
 public:
  Tried run(Transport& transport, const std::string& method, Frame request, Time deadline) {
    const auto stream = transport.open(method.c_str(), weak_from_this());
    const bool sent = await_turn(1, deadline);
    if (sent) {
      stream->write(std::move(request));
    }
    if (await_turn(2, deadline)) {
      stream->finish_writing();
    }
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, deadline, [&] { return result_.has_value(); })) {
      stream->cancel();
    }
    return {result_, sent};
  }

 private:
  bool await_turn(int turn, Time deadline) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&] { return turns_ >= turn || result_; }) &&
           !result_;
  }

  void on_writable() override {
    const std::lock_guard lock(mutex_);
    ++turns_;
    changed_.notify_one();
  }

  bool on_frame(const Incoming& frame) override {
    response_ = whole(frame);
    return true;
  }

  void on_end(const Result<>& status) override {
    const std::lock_guard lock(mutex_);
    result_ = status ? Result<Bytes>(response_) : Result<Bytes>(tl::unexpected(status.error()));
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int turns_ = 0;
  Bytes response_;
  std::optional<Result<Bytes>> result_;
};

Tried try_once(Session& session, const Method& method, const std::function<Frame()>& compose,
               Time deadline, Duration grace) {
  using Call = v1::MultiplexRequest::Call;
  static_assert(int{Call::kTransactFieldNumber} == static_cast<int>(Multiplexed::transact) &&
                int{Call::kAskFieldNumber} == static_cast<int>(Multiplexed::ask) &&
                int{Call::kGetEntryFieldNumber} == static_cast<int>(Multiplexed::get_entry));
  if (const auto* path = std::get_if<std::string>(&method)) {
    return std::make_shared<Attempt>()->run(session.transport(), *path, compose(),
                                            deadline + grace);
  }
  return session.switchboard().call(static_cast<int>(std::get<Multiplexed>(method)), compose,
                                    deadline, grace);
}

}  // namespace

Result<std::string> serialize(const google::protobuf::Message& request) {
  if (const auto checked = check_text(request); !checked) {
    return tl::unexpected(checked.error());
  }
  return request.SerializeAsString();
}

Result<Bytes> call(Session& session, const Method& method, const google::protobuf::Message& request,
                   Time deadline, Effect effect) {
  const auto encoded = serialize(request);
  if (!encoded) {
    return tl::unexpected(encoded.error());
  }
  const auto same = [&](std::optional<Clock::duration> /*first_sent_ago*/) {
    return Frame{*encoded};
  };
  return call(session, method, same, deadline, effect);
}

Result<Bytes> call(Session& session, const Method& method, const Compose& compose, Time deadline,
                   Effect effect) {
  Backoff backoff(first_reconnect_wait);
  Error cause;
  // When the first try that may have counted was sent.
  std::optional<Time> in_doubt_since;
  bool refused = false;
  bool strayed = false;
  do {
    const Time now = Clock::now();
    const bool graced = effect == Effect::question || (refused && effect == Effect::once);
    const auto compose_now = [&] {
      return compose(in_doubt_since ? std::optional(Clock::now() - *in_doubt_since) : std::nullopt);
    };
    auto [result, sent] =
        try_once(session, method, compose_now, deadline, graced ? last_answer_grace : Duration());
    if (result && *result) {
      return *std::move(result);
    }
    if (result) {
      cause = std::move(result->error());
    } else if (cause.reason.empty()) {
      cause = no_answer();
    }
    if (effect == Effect::removal && in_doubt_since && cause.code == Code::not_found) {
      return Bytes{};
    }
    if (!is_retryable(cause)) {
      return tl::unexpected(cause);
    }
    refused = result && proves_not_stored(cause);
    // A busy broker has not looked at the request, and so tells nothing of earlier tries.
    if (refused && !has_reason(cause, v1::BROKER_BUSY)) {
      in_doubt_since.reset();
    } else if (!refused && sent) {
      in_doubt_since = in_doubt_since.value_or(now);
      strayed = strayed || may_leave_strays(cause);
    }
    std::this_thread::sleep_until(std::min(Clock::now() + backoff.next(), deadline));
  } while (Clock::now() < deadline);
  if (effect >= Effect::once && (in_doubt_since || strayed)) {
    return fail(v1::OUTCOME_UNKNOWN,
                fmt::format("the request was sent and never answered, so it may or may not have "
                            "counted: {}",
                            cause.message));
  }
  return tl::unexpected(cause);
}

tl::unexpected<Error> garbled() {
  return fail(v1::BROKER_UNREACHABLE,
              "the server's answer makes no sense; check that it is a Weir broker");
}

}  // namespace weir::detail
