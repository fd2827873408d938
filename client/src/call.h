#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>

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
};

/// Makes a unary call, again and again until it has a lasting answer or `deadline` passes. Blocks
/// the calling thread.
Result<Bytes> call(Session& session, const std::string& method,
                   const google::protobuf::Message& request, Time deadline,
                   Effect effect = Effect::repeatable);

}  // namespace weir::detail
