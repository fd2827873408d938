#include "tests/simulation/state.h"

#include "tests/simulation/trace.h"

namespace weir::simulation {

std::string to_text(const v1::Failure& error) {
  // The broker chooses its own words for this one.
  return error.type() == "abandoned" ? error.type() : error.type() + ":" + error.text();
}

std::string to_text(const v1::DeadLetter& letter) {
  return fmt::format("{} from {} after {} at {}.{}", v1::DeadLetter::Cause_Name(letter.reason()),
                     letter.source(), letter.attempts(), letter.time().seconds(),
                     letter.time().nanos());
}

Binding Binding::from(const v1::Binding& binding) {
  return {binding.queue(),
          binding.has_routing_key() ? binding.routing_key() : "#",
          {binding.where().begin(), binding.where().end()}};
}

State State::restarted() const {
  State next = *this;
  std::erase_if(next.queues, [](const auto& named) { return named.second.temporary; });
  for (auto& [name, queue] : next.queues) {
    if (!queue.persistent()) {
      queue.copies.clear();
    }
    for (Copy& copy : queue.copies) {
      copy.lease.reset();
      copy.receipt.clear();
      copy.unclaimed = true;
    }
    queue.paged = queue.paged || !queue.copies.empty();
  }
  for (auto& [name, topic] : next.topics) {
    topic.listeners.clear();
  }
  next.forget_refused();
  return next;
}

void State::forget_refused() {
  for (auto& [name, queue] : queues) {
    std::erase_if(queue.copies, [](const Copy& copy) {
      return copy.publication->fate == Publication::Fate::not_stored;
    });
  }
}

std::vector<Shown> Shown::from(const core::Delivered& frame) {
  std::vector<Shown> all;
  for (const auto& [chunk, slot, history, receipt] : frame.deliveries) {
    Shown& shown = all.emplace_back();
    shown.encoded = chunk->message(slot);
    v1::Message message;
    require(message.ParseFromString(shown.encoded), "a message is shown that cannot be parsed");
    shown.label = message.correlation_id();
    shown.published = chunk->published();
    shown.id = chunk->id(slot);
    shown.receipt = core::EncodedReceipt(receipt).bytes();
    if (history) {
      shown.history = {history->attempts(),
                       history->has_last_error() ? to_text(history->last_error()) : "",
                       history->has_dead_letter() ? to_text(history->dead_letter()) : "",
                       history->excused(), history->abandonments()};
    }
  }
  return all;
}

void Shown::prove(Publication& publication) const {
  require(publication.fate != Publication::Fate::not_stored, "{} is there, but was refused", label);
  require(publication.id.value_or(id) == id, "{} has changed its id", label);
  publication.fate = Publication::Fate::stored;
  publication.id = id;
}

}  // namespace weir::simulation
