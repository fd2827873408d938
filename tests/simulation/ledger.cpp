#include "tests/simulation/ledger.h"

#include <algorithm>

#include "tests/simulation/routing.h"

namespace weir::simulation {
namespace {

using Fate = Publication::Fate;

std::uint64_t size_of(const v1::Message& message) {
  std::uint64_t size =
      message.body().size() + message.routing_key().size() + message.correlation_id().size();
  for (const auto& [name, value] : message.headers()) {
    size += name.size() + value.size();
  }
  return size;
}

bool stands(const PublicationPtr& publication) {
  return publication->stored() && !publication->lost;
}

}  // namespace

Expectation Ledger::publish(const core::Publish& command, Now now) {
  std::vector<Sending> sendings;
  for (const std::string_view encoded : command.messages) {
    Sending sending{std::make_shared<Publication>()};
    sending.publication->encoded = encoded;
    sending.publication->time = now.wall;
    if (const auto& producer = command.producer) {
      sending.producer = producer->id();
      sending.sequence = producer->sequence() + sendings.size();
      // Half, since the broker allows for the time that a resend spends on its way.
      sending.may_be_forgotten =
          producer->has_first_sent_ago() &&
          (budgets_.producers < core::Budgets().producers ||
           wire::from_proto(producer->first_sent_ago()) >= budgets_.producer_expiry / 2);
      by_producer_[sending.producer][sending.sequence].push_back(sending.publication);
    }
    enqueue(sending, std::string(command.destination));
    since_restart_.push_back(sending.publication);
    sendings.push_back(std::move(sending));
  }

  return [this, sendings = std::move(sendings)](const core::Reply& reply) {
    std::size_t next = 0;
    for (const auto& [count, first, duplicate] : std::get<core::Published>(reply).runs) {
      for (std::uint32_t i = 0; i < count; ++i) {
        const Sending& sending = sendings.at(next++);
        if (first) {
          confirmed(sending, *first + i);
        } else {
          refused(sending, first.error().reason());
        }
      }
    }
    require(next == sendings.size(), "a publish has too few results");
    model_.state.forget_refused();
  };
}

void Ledger::enqueue(Sending& sending, const std::string& destination) {
  Publication& publication = *sending.publication;
  v1::Message message;
  if (!message.ParseFromString(publication.encoded) || message.headers().contains("")) {
    sending.lasting_refusal = v1::INVALID_MESSAGE;
    return;
  }
  publication.label = message.correlation_id();
  publication.size = size_of(message);
  const auto names = route(model_.state, destination, message);
  if (!names) {
    sending.lasting_refusal = names.error();
    return;
  }
  for (const std::string& name : *names) {
    const Queue& queue = model_.state.queues.at(name);
    const v1::QueueSettings& settings = queue.settings;
    sending.reaches_transient |= !queue.persistent() && !queue.temporary;
    if (settings.max_bytes() != 0 && publication.size > settings.max_bytes()) {
      sending.lasting_refusal = v1::MESSAGE_TOO_LARGE;
      return;
    }
    if (settings.max_bytes() != 0 || settings.max_messages() != 0) {
      Bound& bound = sending.bounds.emplace_back(Bound{settings});
      for (const Copy& copy : queue.copies) {
        bound.ahead.push_back(copy.publication);
      }
    }
  }
  for (const std::string& name : *names) {
    model_.enqueue(name, sending.publication);
  }
  if (names->size() > 1) {
    trace_.reach("fan-out");
  }
}

void Ledger::confirmed(const Sending& sending, core::MessageId id) {
  Publication& publication = *sending.publication;
  const std::string& label = publication.label;
  const std::vector<PublicationPtr> before = earlier(sending);
  const bool from_earlier_process = id.epoch != store_.disk().epoch;
  if (const auto first = std::ranges::find_if(before, stands); first != before.end()) {
    require((*first)->id == id && !publication.stored(), "{} is stored twice", label);
    require((*first)->revision <= durable_.revision, "{} is confirmed before its commit", label);
    trace_.reach(from_earlier_process ? "resend after restart" : "resend");
    publication.fate = Fate::not_stored;
    return;
  }
  if (from_earlier_process) {
    // Its queues were transient, or were deleted before anybody could look.
    require(std::ranges::any_of(before,
                                [&](const PublicationPtr& each) {
                                  return (each->revision == 0 ||
                                          (!each->lost && each->fate == Fate::unsure)) &&
                                         each->id.value_or(id) == id;
                                }),
            "{} is confirmed as stored before the restart, but was not", label);
    publication.fate = Fate::not_stored;
    return;
  }

  require(!sending.lasting_refusal, "{} should have been refused", label);
  require(!full(sending, false), "{} takes a queue past its bound", label);
  require(publication.revision <= durable_.revision, "{} is confirmed before its commit", label);
  require(!publication.overtaken, "{} was passed over", label);
  require(ids_.insert(id).second && publication.id.value_or(id) == id, "{} has a wrong id", label);
  const auto& sequences = by_producer_[sending.producer];
  for (auto later = sequences.upper_bound(sending.sequence); later != sequences.end(); ++later) {
    for (const PublicationPtr& other : later->second) {
      require(!stands(other) || other->time >= publication.time, "{} is stored after {}", label,
              other->label);
    }
  }
  publication.fate = Fate::stored;
  publication.id = id;
}

void Ledger::refused(const Sending& sending, v1::Reason reason) {
  Publication& publication = *sending.publication;
  const std::string& name = v1::Reason_Name(reason);
  require(!publication.stored(), "{} is refused, but was delivered", publication.label);
  require(justified(sending, reason), "{} is wrongly refused with {}", publication.label, name);
  require(reason == v1::OUTCOME_UNKNOWN || reason == v1::OUT_OF_SEQUENCE ||
              std::ranges::none_of(earlier(sending), stands),
          "{} is refused with {}, but was stored earlier", publication.label, name);
  publication.fate = Fate::not_stored;
  trace_.reach(name);
}

bool Ledger::justified(const Sending& sending, v1::Reason reason) {
  const bool persistent = sending.publication->revision != 0;
  const core::Budgets roomy;
  switch (reason) {
    case v1::OUT_OF_SEQUENCE:
      return !sending.producer.empty();
    case v1::OUTCOME_UNKNOWN:
      return sending.may_be_forgotten;
    case v1::REFUSED_EARLIER:
      return !earlier(sending).empty();
    case v1::QUEUE_FULL:
      return !sending.lasting_refusal && full(sending, true);
    case v1::TRANSIENT_FULL:
      return !sending.lasting_refusal && sending.reaches_transient &&
             budgets_.transient_bytes < roomy.transient_bytes;
    case v1::DISK_LOW:
      return persistent && store_.reported_space_low();
    case v1::DISK_BUSY:
      return persistent && budgets_.uncommitted_bytes < roomy.uncommitted_bytes;
    default:
      return reason == sending.lasting_refusal;
  }
}

bool Ledger::full(const Sending& sending, bool counting_unsure) {
  return std::ranges::any_of(sending.bounds, [&](const Bound& bound) {
    std::uint64_t messages = 1;
    std::uint64_t bytes = sending.publication->size;
    for (const PublicationPtr& each : bound.ahead) {
      if (each->stored() || (counting_unsure && each->fate == Fate::unsure)) {
        ++messages;
        bytes += each->size;
      }
    }
    return (bound.settings.max_messages() != 0 && messages > bound.settings.max_messages()) ||
           (bound.settings.max_bytes() != 0 && bytes > bound.settings.max_bytes());
  });
}

std::vector<PublicationPtr> Ledger::earlier(const Sending& sending) {
  const auto& all = by_producer_[sending.producer][sending.sequence];
  return {all.begin(), std::ranges::find(all, sending.publication)};
}

void Ledger::restart() {
  for (const PublicationPtr& publication : std::exchange(since_restart_, {})) {
    publication->lost = publication->revision == 0 || publication->revision > durable_.revision;
  }
}

}  // namespace weir::simulation
