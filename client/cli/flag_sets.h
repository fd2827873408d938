#pragma once

#include "client/cli/connection.h"
#include "client/cli/syntax.h"

/// The flags that fill each of the SDK's structs, for whichever verbs take it.
namespace weir::cli {

/// A verb that has a `--timeout` of its own is not `timed`.
void add_flags(const Syntax& verb, ClientFlags& flags, bool timed = true);
void add_flags(const Syntax& verb, BatchSettings& batch);
void add_flags(const Syntax& verb, BucketSettings& settings);
/// All but the message.
void add_flags(const Syntax& verb, ScheduleSettings& settings);
void add_flags(const Syntax& verb, BreakerSettings& breaker);
void add_flags(const Syntax& verb, QueueSettings& settings);
void add_flags(const Syntax& verb, TopicSettings& settings);
void add_flags(const Syntax& verb, Filter& filter);

/// Each kind takes the flags of those before it too.
enum class Sent : std::uint8_t { as_request, by_schedule, by_pub };
/// All but the body.
void add_flags(const Syntax& verb, Message& message, Sent sent);

/// For a binding or a topic's listener.
template <typename Routed>
void add_routing_flags(const Syntax& verb, Routed& target) {
  verb.add("--routing-key", target.routing_key, text("PATTERN"),
           "Which of the topic's messages: * is one word, # any number. Default: #");
  verb.add("--where", target.where, text("CONDITION"),
           "A condition on a header, like 'amount>=100'. May be repeated")
      .repeated();
}

}  // namespace weir::cli
