// The part of `Referee` that judges requests and their replies.

#include <algorithm>

#include "tests/simulation/referee.h"
#include "tests/simulation/routing.h"

namespace weir::simulation {

void Referee::apply(CallerId caller, const core::Ask& command) {
  const std::string destination(command.destination);
  const State& state = model.state;
  if (!state.queues.contains(destination) && !state.topics.contains(destination)) {
    expect_error(caller, v1::NAME_NOT_FOUND);
    return;
  }
  const auto& producer = command.producer;
  v1::Message added;
  added.set_reply_to(
      producer
          ? fmt::format("reply:{}:{}:{}", producer->id(), producer->sequence(), destination)
          : fmt::format("reply:{:x}-{}", store_.disk().epoch, static_cast<std::uint64_t>(caller)));
  *added.mutable_ttl() = wire::to_proto(*command.timeout);
  const std::string request = std::string(command.message) + added.SerializeAsString();
  const Ledger::Sending sending{.publications = {{destination, request}},
                                .producer = producer,
                                .series = destination,
                                .kind = core::Publish::Kind::request};
  if (const auto* error = std::get_if<v1::Error>(outcome_)) {
    expect_error(caller, error->reason(), ledger_.judge(sending, tl::unexpected(error->reason())));
    return;
  }
  const core::Accepted accepted{std::get<core::Published>(*outcome_).runs.at(0).first.value()};
  const Revision needs = ledger_.judge(sending, std::vector{accepted});
  const auto queues = route(state, destination, *Publication::from(request, {}).message);
  const std::size_t reached = queues ? queues->size() : 0;
  requests_.await(added.reply_to(),
                  {.caller = caller,
                   .on_topic = state.topics.contains(destination),
                   .deadline = now_.time + *command.timeout,
                   .reached = reached,
                   .wanted = std::min<std::size_t>(reached, command.max_replies.value_or(reached)),
                   .needs = std::max(needs, state.definitions)});
}

void Referee::expect_replies() {
  for (const Requests::Wait& wait : requests_.take_ended()) {
    if (wait.needs > durable_.revision && !wait.replies.empty()) {
      trace_.reach("reply waits for a commit");
    }
    pending_[wait.caller].push_back(
        {[this, wait](const core::Reply& reply) { wait.check(reply, trace_); }, wait.needs});
  }
}

}  // namespace weir::simulation
