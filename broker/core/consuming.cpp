#include "broker/core/consuming.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core {
namespace {

Result<> check_settlement(const Settlement& settlement, bool on_stream) {
  constexpr v1::Reason invalid = v1::INVALID_REQUEST;
  const v1::Action action = settlement.action;
  if (action < v1::ACK || action > v1::RECLAIM) {
    return refuse(invalid,
                  "a settlement needs an action: ACK, NACK, REJECT, RELEASE, EXTEND or RECLAIM");
  }
  if (action == v1::RECLAIM && !on_stream) {
    return refuse(invalid, "RECLAIM needs a stream to hold the lease; send it on a subscription");
  }
  const auto& details = settlement.details;
  if ((settlement.is_transaction() && action != v1::ACK) ||
      (details && ((details->has_error() && action != v1::NACK && action != v1::REJECT) ||
                   (details->has_delay() && action != v1::NACK) ||
                   (details->has_lease() && action != v1::EXTEND)))) {
    return refuse(invalid,
                  "the settlement has a field that {} does not take: publishes, writes and acks go "
                  "with ACK, error "
                  "with NACK or REJECT, delay with NACK, and lease with EXTEND",
                  v1::Action_Name(action));
  }
  return {};
}

Result<> check_company(const Queue& queue, const Terms& terms) {
  if (queue.consumers().can_share_with(terms)) {
    return {};
  }
  return refuse(v1::FEATURES_CONFLICT,
                "queue {} has consumers that {} batches by group, and the two kinds cannot share a "
                "queue; stop those first",
                wire::quote(queue.name()), terms.gathers() ? "do not take" : "take");
}

Consumer& add_consumer(Queue& queue, CallerId caller, Terms terms) {
  if (terms.lease == Duration(0)) {
    terms.lease = wire::from_proto(queue.settings().lease());
  }
  terms.breaker = breaker_for(terms, queue.settings());
  return queue.consumers().add(caller, std::move(terms), queue.name());
}

}  // namespace

Result<v1::Subscribed> Consuming::subscribe(CallerId caller, const Subscribe& command) {
  const auto terms = terms_of(command);
  return terms.and_then([&](const Terms&) { return source_of(command.start, *terms); })
      .map([&](Queue* queue) {
        if (Consumer* earlier = queue->consumers().find_subscriber(terms->subscriber_id)) {
          context_.journal.answer(
              earlier->id, wire::make_error(v1::SUBSCRIBER_REPLACED,
                                            "a newer stream has this subscriber_id; give each "
                                            "subscriber its own"));
          queue->leave(*earlier, true);
        }
        const Consumer& consumer = add_consumer(*queue, caller, *terms);
        v1::Subscribed subscribed;
        subscribed.set_queue(queue->name());
        *subscribed.mutable_lease() = wire::to_proto(consumer.terms.lease);
        subscribed.set_temporary(queue->temporary());
        if (consumer.breaker != nullptr) {
          *subscribed.mutable_breaker() = consumer.breaker->describe();
        }
        return subscribed;
      });
}

Result<Queue*> Consuming::source_of(const v1::SubscribeStart& start, const Terms& terms) {
  if (Topic* topic = catalog_.find_topic(start.source())) {
    if (terms.gathers()) {
      return refuse(v1::FEATURES_CONFLICT,
                    "{} is a topic, and its listeners know no groups; bind a queue, and take "
                    "batches by group from that",
                    wire::quote(start.source()));
    }
    v1::Binding binding;
    if (start.has_routing_key()) {
      binding.set_routing_key(start.routing_key());
    }
    *binding.mutable_where() = start.where();
    return catalog_.create_listener(*topic, std::move(binding));
  }
  if (catalog_.find_queue(start.source()) == nullptr) {
    return Catalog::not_found("queue or topic", start.source());
  }
  if (start.has_routing_key() || !start.where().empty()) {
    return refuse(v1::WRONG_KIND,
                  "{} is a queue, and only a topic's listener can filter by routing_key or where; "
                  "put the filter on the queue's binding",
                  wire::quote(start.source()));
  }
  return catalog_.lasting_queue(start.source()).and_then([&](Queue* queue) {
    return check_company(*queue, terms).map([queue] { return queue; });
  });
}

Result<> Consuming::receive(CallerId caller, const v1::ReceiveRequest& request) {
  const auto terms = terms_of(request, context_.now.time);
  return terms.and_then([&](const Terms&) { return catalog_.lasting_queue(request.queue()); })
      .and_then([&](Queue* queue) -> Result<> {
        if (queue->settings().single_active()) {
          return refuse(v1::FEATURES_CONFLICT,
                        "queue {} is single_active, so only a subscriber may take from it; "
                        "subscribe instead",
                        wire::quote(queue->name()));
        }
        return check_company(*queue, *terms).map([&] { add_consumer(*queue, caller, *terms); });
      });
}

Result<Settled> Consuming::settle(CallerId caller, const Settle& command) {
  if (const auto checked = check_prefetch(command.prefetch.value_or(0)).and_then([&] {
        return transactions_.begin(command.producer);
      });
      !checked) {
    return pass_on(checked);
  }
  Queue* own = queue_of(caller);
  Consumer* subscriber = own != nullptr ? own->consumers().find(caller) : nullptr;
  if (subscriber != nullptr) {
    if (command.from_client) {
      own->consumers().heard_from(*subscriber);
    }
    if (command.prefetch) {
      own->consumers().set_prefetch(*subscriber, *command.prefetch);
    }
    context_.agenda.wake(own->id());
  }

  Settled settled;
  Queue* queue = nullptr;
  const auto turn_to = [&](Queue* next) {
    if (queue != nullptr && queue != next) {
      catalog_.finish_moves(*queue);
    }
    return queue = next;
  };
  const auto settle_alone = [&](const Settlement& settlement) -> Result<> {
    if (Result<> checked = check_settlement(settlement, subscriber != nullptr); !checked) {
      return checked;
    }
    const std::optional<Receipt> receipt = parse_receipt(settlement.receipt);
    if (!receipt) {
      return not_a_receipt();
    }
    if ((queue == nullptr || queue->id() != receipt->queue) &&
        !turn_to(catalog_.find_queue(receipt->queue))) {
      return lease_lost();
    }
    return queue->settle(*receipt, settlement, queue == own ? subscriber : nullptr);
  };
  Transactions::Parts rest{command.acks, command.publications, command.writes};
  settled.publications.reserve(command.publications.size());
  for (const Settlement& settlement : command.settlements) {
    // A transaction is held to the bounds, so earlier retries and dead letters must be in place.
    if (settlement.is_transaction()) {
      turn_to(nullptr);
    }
    Result<> result = settlement.is_transaction() ? transact(settlement, rest, settled)
                                                  : settle_alone(settlement);
    if (!result) {
      settled.refusals.push_back({settled.count, std::move(result.error())});
    }
    ++settled.count;
  }
  turn_to(nullptr);
  transactions_.end();
  return settled;
}

Result<> Consuming::transact(const Settlement& settlement, Transactions::Parts& rest,
                             Settled& settled) {
  const auto take = [](auto& items, std::size_t count) {
    return std::exchange(items, items.subspan(count)).first(count);
  };
  acks_.assign(1, settlement.receipt);
  std::ranges::copy(take(rest.acks, settlement.acks), std::back_inserter(acks_));
  return transactions_
      .run({acks_, take(rest.publications, settlement.publications),
            take(rest.writes, settlement.writes)},
           check_settlement(settlement, true))
      .map([&](const Transactions::Results& results) {
        for (const Accepted& accepted : results.published) {
          settled.publications.push_back({settled.count, accepted});
        }
        if (results.revision != 0) {
          settled.revisions.emplace_back(settled.count, results.revision);
        }
      });
}

void Consuming::leave(CallerId caller, const Leave& command) {
  Queue* queue = queue_of(caller);
  if (queue == nullptr) {
    return;
  }
  queue->leave(*queue->consumers().find(caller), command.abandoning);
  catalog_.finish_moves(*queue);
  if (queue->temporary()) {
    catalog_.delete_queue(*queue);
  }
}

Queue* Consuming::queue_of(CallerId caller) const {
  const auto found = context_.consuming.find(caller);
  return found == context_.consuming.end() ? nullptr : catalog_.find_queue(found->second);
}

}  // namespace weir::core
