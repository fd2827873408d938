#include "tests/simulation/describe.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <array>

#include "tests/simulation/state.h"

namespace weir::simulation {
namespace {

std::string line(const google::protobuf::Message& message) {
  return message.GetDescriptor()->name() + " " + message.ShortDebugString();
}

std::string line(const core::Response& response) {
  return line(*response);
}

/// Its label, and all that decides where it stands.
std::string outline(std::string_view encoded) {
  v1::Message message;
  if (!message.ParseFromString(std::string(encoded))) {
    return "?";
  }
  const std::string label = message.correlation_id();
  message.clear_correlation_id();
  message.clear_body();
  message.clear_headers();
  message.clear_routing_key();
  return message.ByteSizeLong() == 0 ? label
                                     : fmt::format("{} ({})", label, message.ShortDebugString());
}

std::string line(const core::Publish& command) {
  std::string text = fmt::format("publish to {}:", command.destination);
  for (const std::string_view encoded : command.messages) {
    text += " " + outline(encoded);
  }
  return command.producer ? text + " " + line(*command.producer) : text;
}

template <typename Command>
std::string with_parts(std::string text, const Command& command) {
  for (const auto& [destination, encoded] : command.publications) {
    text += fmt::format(", {} to {}", outline(encoded), destination);
  }
  for (const auto& [bucket, key, action, value, if_revision, ttl] : command.writes) {
    constexpr std::array verbs{"nothing to", "put", "erase", "check"};
    text += fmt::format(", {} {}/{} '{}'", verbs.at(static_cast<std::size_t>(action)), bucket, key,
                        value.substr(0, value.find(' ')));
    text += if_revision ? fmt::format(" if {}", *if_revision) : "";
    text += ttl ? fmt::format(" for {} us", ttl->count()) : "";
  }
  for (const std::string_view receipt : command.acks) {
    text += ", ACK " + absl::BytesToHexString(std::string(receipt));
  }
  return command.producer ? text + " " + line(*command.producer) : text;
}

std::string line(const core::Transact& command) {
  return with_parts("transact", command);
}

std::string line(const core::Ask& command) {
  return fmt::format("ask {} {} for {} us and {} replies {}", command.destination,
                     outline(command.message), command.timeout.value_or(Duration()).count(),
                     command.max_replies.value_or(0),
                     command.producer ? line(*command.producer) : "");
}

std::string line(const core::Subscribe& command) {
  return fmt::format("{} prefetch {}", line(command.start), command.prefetch.value_or(1));
}

std::string line(const core::Settle& command) {
  std::string text = command.prefetch ? fmt::format("prefetch {}", *command.prefetch) : "settle";
  for (const auto& [receipt, action, details, publications, writes, acks] : command.settlements) {
    text += fmt::format(", {} {} {}", v1::Action_Name(action),
                        absl::BytesToHexString(std::string(receipt)),
                        details ? details->ShortDebugString() : "");
    text += publications + writes + acks != 0
                ? fmt::format("with {}+{}+{}", publications, writes, acks)
                : "";
  }
  return with_parts(text, command);
}

std::string line(const core::Leave& command) {
  return command.abandoning ? "break" : "leave";
}

std::string line(const core::Published& published) {
  std::string text = "published";
  for (const auto& [count, first, duplicate] : published.runs) {
    text += first ? fmt::format(", {} {} {}-{}", count, duplicate ? "repeat" : "from", first->epoch,
                                first->number)
                  : fmt::format(", {} {}", count, v1::Reason_Name(first.error().reason()));
  }
  return published.revision == 0 ? text : fmt::format("{}, revision {}", text, published.revision);
}

std::string line(const core::Settled& settled) {
  std::string text = fmt::format("settled {}", settled.count);
  for (const auto& [index, error] : settled.refusals) {
    text += fmt::format(", number {} {}", index, v1::Reason_Name(error.reason()));
  }
  return text;
}

std::string line(const core::Delivered& frame) {
  std::string text = "messages";
  for (const Shown& shown : Shown::from(frame)) {
    text += fmt::format(", {} attempt {} {}", shown.label, shown.history.attempts + 1,
                        absl::BytesToHexString(shown.receipt));
  }
  for (const auto& [size, partial] : frame.batches) {
    text += fmt::format(", end of a batch of {}", size);
  }
  return text;
}

std::string line(const core::Demand& demand) {
  return fmt::format("demand {}", demand.count);
}

std::string line(const core::Replied& replied) {
  return fmt::format("{} reached, and replied with {}", replied.reached, line(replied.replies));
}

std::string line(const core::Found& found) {
  return fmt::format("found {} at {}", found.entry.key(), found.entry.revision());
}

std::string line(const core::Changed& changed) {
  std::string text = "changes";
  for (const v1::Change& change : *changed.changes) {
    text += fmt::format(", {} {} at {}", v1::Change::Kind_Name(change.kind()), change.entry().key(),
                        change.entry().revision());
  }
  return text;
}

std::string line(const core::Dropped& dropped) {
  return fmt::format("dropped {}", dropped.count);
}

}  // namespace

std::string describe(const core::Command& command) {
  return std::visit([](const auto& each) { return line(each); }, command);
}

std::string describe(const core::Reply& reply) {
  return std::visit([](const auto& each) { return line(each); }, reply);
}

}  // namespace weir::simulation
