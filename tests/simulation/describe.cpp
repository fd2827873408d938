#include "tests/simulation/describe.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "tests/simulation/state.h"

namespace weir::simulation {
namespace {

std::string line(const google::protobuf::Message& message) {
  return message.GetDescriptor()->name() + " " + message.ShortDebugString();
}

std::string line(const core::Response& response) {
  return line(*response);
}

std::string line(const core::Publish& command) {
  std::string text = fmt::format("publish to {}:", command.destination);
  for (const std::string_view encoded : command.messages) {
    v1::Message message;
    text += message.ParseFromString(std::string(encoded)) ? " " + message.correlation_id() : " ?";
  }
  return command.producer ? text + " " + line(*command.producer) : text;
}

std::string line(const core::Transact& command) {
  return fmt::format("transact with {} acks", command.acks.size());
}

std::string line(const core::Subscribe& command) {
  return fmt::format("{} prefetch {}", line(command.start), command.prefetch.value_or(1));
}

std::string line(const core::Settle& command) {
  std::string text = command.prefetch ? fmt::format("prefetch {}", *command.prefetch) : "settle";
  for (const auto& [receipt, action, details, publications] : command.settlements) {
    text += fmt::format(", {} {} {}", v1::Action_Name(action),
                        absl::BytesToHexString(std::string(receipt)),
                        details ? details->ShortDebugString() : "");
  }
  return text;
}

std::string line(const core::Leave& command) {
  return command.abandoning ? "break" : "leave";
}

std::string line(const core::Published& published) {
  std::string text = "published";
  for (const auto& [count, first, duplicate] : published.runs) {
    text += first ? fmt::format(", {} from {}-{}", count, first->epoch, first->number)
                  : fmt::format(", {} {}", count, v1::Reason_Name(first.error().reason()));
  }
  return text;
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
