#include <deque>

#include "tests/simulation/actors.h"

namespace weir::simulation {
namespace {

std::optional<v1::Producer>& producer_of(core::Command& command) {
  auto* transact = std::get_if<core::Transact>(&command);
  return transact != nullptr ? transact->producer : std::get<core::Settle>(command).producer;
}

/// Has the first ack bring all the others, as the ack of a batch does.
void join_acks(core::Settle& command) {
  std::vector<core::Settlement> all = std::exchange(command.settlements, {});
  std::optional<std::size_t> first;
  for (core::Settlement& settlement : all) {
    if (settlement.action == v1::ACK && first) {
      command.acks.push_back(settlement.receipt);
      ++command.settlements[*first].acks;
      continue;
    }
    if (settlement.action == v1::ACK) {
      first = command.settlements.size();
    }
    command.settlements.push_back(std::move(settlement));
  }
}

}  // namespace

Transactor::Transactor(Stage& stage)
    : stage_(stage), id_(stage.random.percent(80) ? fmt::format("t{}", ++stage.labels) : "") {}

bool Transactor::tend() {
  if (current_ && (call_->ended || !call_->inbox.empty())) {
    call_->inbox.clear();
    // Whatever the answer was, it may have been lost.
    if (!id_.empty() && stage_.random.percent(call_->ended ? 60 : 20)) {
      *producer_of(current_->get())->mutable_first_sent_ago() =
          wire::to_proto(stage_.world.now().time - first_sent_);
      transmit();
    } else {
      current_.reset();
    }
  }
  return !current_;
}

void Transactor::send(core::Settle command, const std::string& source) {
  Random& random = stage_.random;
  // A deque, because the command points into it.
  std::deque<std::string> texts;
  core::Transact whole;
  if (random.percent(30)) {
    join_acks(command);
  }
  whole.acks = command.acks;
  std::uint64_t numbers = 0;
  for (core::Settlement& settlement : command.settlements) {
    if (settlement.action != v1::ACK) {
      continue;
    }
    whole.acks.push_back(settlement.receipt);
    settlement.publications = random.one_of({0, 1, 1, 1, 3});
    for (std::uint32_t i = 0; i < settlement.publications; ++i) {
      const auto address = stage_.addresses.find(std::string(settlement.receipt));
      const bool replies = address != stage_.addresses.end() && random.percent(90);
      const std::string& other = random.percent(30) ? source : stage_.some_destination();
      command.publications.push_back(
          {replies ? address->second : other, texts.emplace_back(stage_.some_message())});
    }
    settlement.writes = random.percent(stage_.mix.bucket / 2) ? random.one_of({1, 1, 2}) : 0;
    for (std::uint32_t i = 0; i < settlement.writes; ++i) {
      command.writes.push_back(stage_.some_write(texts));
    }
    numbers += numbers_of(settlement);
  }
  if (random.percent(50)) {
    begin(command, numbers);
    return;
  }
  if (random.percent(10)) {
    whole.acks.clear();
  }
  whole.publications = command.publications;
  whole.writes = command.writes;
  begin(whole,
        std::max<std::uint64_t>(1, whole.publications.size() + (whole.writes.empty() ? 0 : 1)));
}

void Transactor::write() {
  std::deque<std::string> texts;
  core::Transact command;
  for (int count = stage_.random.one_of({1, 1, 2, 3}); count != 0; --count) {
    command.writes.push_back(stage_.some_write(texts));
  }
  begin(command, 1);
}

void Transactor::begin(const core::Command& command, std::uint64_t numbers) {
  current_.emplace(command);
  if (!id_.empty()) {
    v1::Producer& producer = producer_of(current_->get()).emplace();
    producer.set_id(id_);
    producer.set_sequence(next_sequence_);
    producer.set_settled_below(next_sequence_);
    next_sequence_ += numbers;
  }
  first_sent_ = stage_.world.now().time;
  transmit();
}

void Transactor::transmit() {
  call_ = stage_.world.open_and_send(current_->get());
}

}  // namespace weir::simulation
