#include "tests/simulation/actors.h"

namespace weir::simulation {

Asker::Asker(Stage& stage)
    : stage_(stage),
      destination_(stage.some_destination()),
      id_(stage.random.percent(70) ? fmt::format("r{}", ++stage.labels) : "") {}

void Asker::act() {
  Random& random = stage_.random;
  World& world = stage_.world;
  if (!stage_.addresses.empty() && random.percent(8)) {
    reply();
  } else if (call_ && !id_.empty() && random.percent(call_->ended ? 40 : 15)) {
    *std::get<core::Ask>(current_->get()).producer->mutable_first_sent_ago() =
        wire::to_proto(world.now().time - first_sent_);
    call_ = world.open_and_send(current_->get());
  } else if (call_ && call_->inbox.empty() && random.percent(8)) {
    world.send(*std::exchange(call_, {}), core::Leave());
  } else {
    ask();
  }
}

void Asker::ask() {
  Random& random = stage_.random;
  v1::Message message = stage_.some_plain_message();
  message.clear_ttl();
  message.clear_delay();
  const std::string encoded = message.SerializeAsString();
  core::Ask command{.destination = destination_,
                    .message = encoded,
                    .timeout = tick * random.one_of({1, 10, 100, 2000})};
  if (random.percent(30)) {
    command.max_replies = random.one_of({1, 2});
  }
  if (!id_.empty()) {
    v1::Producer& producer = command.producer.emplace();
    producer.set_id(id_);
    producer.set_sequence(next_sequence_);
    producer.set_settled_below(next_sequence_++);
  }
  first_sent_ = stage_.world.now().time;
  call_ = stage_.world.open_and_send(current_.emplace(command).get());
}

void Asker::reply() {
  const std::string encoded = stage_.some_message();
  stage_.world.open_and_send(core::Publish{stage_.random.pick(stage_.addresses).second, {encoded}});
}

}  // namespace weir::simulation
