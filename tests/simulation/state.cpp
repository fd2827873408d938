#include "tests/simulation/state.h"

#include <algorithm>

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

Publication Publication::from(std::string_view encoded, Time wall) {
  Publication publication{.encoded = std::string(encoded), .time = wall};
  if (v1::Message message; message.ParseFromString(publication.encoded)) {
    publication.label = message.correlation_id();
    publication.size = message.body().size() + message.routing_key().size() +
                       message.correlation_id().size() + message.message_group().size() +
                       message.dedup_id().size() + message.reply_to().size();
    for (const auto& [name, value] : message.headers()) {
      publication.size += name.size() + value.size();
    }
    publication.message = std::move(message);
  }
  return publication;
}

History History::from(const core::HistoryPtr& history) {
  if (!history) {
    return {};
  }
  return {history->attempts(),
          history->has_last_error() ? to_text(history->last_error()) : "",
          history->has_dead_letter() ? to_text(history->dead_letter()) : "",
          history->excused(),
          history->abandonments(),
          history->dead_letter().source(),
          history->dead_letter().reason(),
          history->request()};
}

bool Copy::surely_ahead_of(const Copy& other) const {
  return rank() < other.rank() && (priority != other.priority || wave != other.wave ||
                                   (!is_dead_letter() && !other.is_dead_letter()));
}

Amount Queue::amount() const {
  Amount sum;
  for (const Copy& copy : copies) {
    sum = sum + Amount::of(*copy.publication);
  }
  return sum;
}

bool Queue::is_too_much(Amount amount) const {
  return (settings.max_messages() != 0 &&
          std::cmp_greater(amount.messages, settings.max_messages())) ||
         (settings.max_bytes() != 0 && std::cmp_greater(amount.bytes, settings.max_bytes()));
}

bool Queue::group_is_busy(const Copy& copy, Time now, std::uint64_t frame) const {
  const auto is_in_the_way = [&](const Copy& other) {
    return other.occupies_group(now) && &other != &copy && other.group == copy.group &&
           (!other.lease || other.lease->frame != frame);
  };
  return !copy.group.empty() &&
         (held_groups.contains(copy.group) || std::ranges::any_of(copies, is_in_the_way));
}

bool Queue::leads_group(const Copy& copy) const {
  return copy.group.empty() || std::ranges::none_of(copies, [&](const Copy& other) {
           return other.position < copy.position && !other.delayed_until && !other.lease &&
                  other.group == copy.group;
         });
}

bool Queue::group_is_surely_free(const Copy& copy, Time now) const {
  const auto may_be_retrying = [&](const Copy& other) {
    return other.due && other.due->latest > now && &other != &copy && other.group == copy.group;
  };
  return copy.group.empty() ||
         (!group_is_busy(copy, now) && std::ranges::none_of(copies, may_be_retrying));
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
      queue.held_groups.clear();
      queue.originals.clear();
      next.cancel_jobs(name);
    }
    for (Copy& copy : queue.copies) {
      copy.lease.reset();
      copy.receipt.clear();
      copy.unclaimed = true;
    }
    for (Copy& copy : queue.copies) {
      copy.displaced = copy.displaced || !queue.leads_group(copy);
    }
    queue.meters = {};
    queue.paged = queue.paged || !queue.copies.empty();
  }
  for (auto& [name, schedule] : next.schedules) {
    schedule.excused_until = {};
  }
  for (auto& [name, bucket] : next.buckets) {
    if (bucket.settings.transient()) {
      bucket.entries.clear();
    }
  }
  for (auto& [name, topic] : next.topics) {
    topic.listeners.clear();
  }
  return next;
}

bool State::purging(const std::string& queue) const {
  return std::ranges::any_of(jobs, [&](const auto& each) {
    return each.second.runs_on(queue) && each.second.purges_everything();
  });
}

void State::cancel_jobs(const std::string& queue) {
  for (auto& [id, job] : jobs) {
    job.status = job.runs_on(queue) ? v1::Job::CANCELLED : job.status;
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
    shown.reply_to = message.reply_to();
    shown.published = chunk->published();
    shown.id = chunk->id(slot);
    shown.receipt = core::EncodedReceipt(receipt).bytes();
    shown.history = History::from(history);
    if (!frame.sightings.empty()) {
      shown.sighting = frame.sightings.at(all.size() - 1);
    }
  }
  return all;
}

}  // namespace weir::simulation
