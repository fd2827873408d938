#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "client/src/bytes.h"
#include "client/src/clock.h"
#include "weir/result.h"

namespace weir::detail {

class Session;

/// Refuses text that is not UTF-8, which Protobuf would write and the broker could not read.
Result<std::string> serialize(const google::protobuf::Message& request);

enum class Effect : std::uint8_t {
  /// Doing it twice gives the same answer.
  repeatable,
  /// Done twice, it finds nothing the second time.
  removal,
  /// The broker knows a resend. With no answer by the deadline, its outcome is unknown.
  once,
  /// The same, and the broker answers at the deadline if not before.
  question,
};

/// The methods that go through the `Switchboard`, by their fields in a
/// `v1::MultiplexRequest::Call`.
enum class Multiplexed : std::uint8_t { transact = 2, ask, get_entry };
/// Any other goes by its path.
using Method = std::variant<std::string, Multiplexed>;

/// Makes a unary call, again and again until it has a lasting answer or `deadline` passes. Blocks
/// the calling thread.
Result<Bytes> call(Session& session, const Method& method, const google::protobuf::Message& request,
                   Time deadline, Effect effect = Effect::repeatable);

/// Makes the request for one try. It is told how long ago the first that may have counted was sent.
using Compose = std::function<Frame(std::optional<Clock::duration> first_sent_ago)>;
Result<Bytes> call(Session& session, const Method& method, const Compose& compose, Time deadline,
                   Effect effect);

[[nodiscard]] tl::unexpected<Error> garbled();

template <typename Response>
Result<Response> parse(const Result<Bytes>& answer) {
  if (!answer) {
    return tl::unexpected(answer.error());
  }
  Response response;
  if (!response.ParseFromArray(answer->view.data(), static_cast<int>(answer->view.size()))) {
    return garbled();
  }
  return response;
}

}  // namespace weir::detail
