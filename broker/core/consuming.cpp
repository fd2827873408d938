#include "broker/core/consuming.h"

#include <utility>

#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

constexpr v1::Reason invalid = v1::INVALID_REQUEST;

Result<std::uint64_t> check_prefetch(std::uint32_t prefetch) {
  return check_number(invalid, "prefetch", prefetch, 0, wire::max_prefetch);
}

/// Zero if the request leaves it to the queue.
template <typename Request>
Result<Duration> lease_of(const Request& request) {
  return request.has_lease() ? check_duration(invalid, "lease", request.lease(), lease_range)
                             : Duration(0);
}

Result<Terms> terms_of(const Subscribe& command) {
  Terms terms;
  terms.prefetch = command.prefetch.value_or(terms.prefetch);
  if (command.start.has_prefetch_bytes()) {
    terms.prefetch_bytes = command.start.prefetch_bytes();
  }
  return check_prefetch(terms.prefetch)
      .and_then([&](std::uint64_t) {
        return check_number(invalid, "prefetch_bytes", terms.prefetch_bytes, 1, 256 * wire::mib);
      })
      .and_then([&](std::uint64_t) { return lease_of(command.start); })
      .map([&](Duration lease) {
        terms.lease = lease;
        return terms;
      });
}

Result<Terms> terms_of(const v1::ReceiveRequest& request, Time now) {
  constexpr Duration default_wait = std::chrono::seconds(10);
  constexpr DurationRange wait_range{{}, std::chrono::hours(1)};
  Terms terms;
  terms.prefetch = request.has_max_messages() ? request.max_messages() : 1;
  return check_number(invalid, "max_messages", terms.prefetch, 1, wire::max_frame_items)
      .and_then([&](std::uint64_t) {
        return request.has_wait() ? check_duration(invalid, "wait", request.wait(), wait_range)
                                  : default_wait;
      })
      .and_then([&](Duration wait) {
        terms.wait_until = now + wait;
        return lease_of(request);
      })
      .map([&](Duration lease) {
        terms.lease = lease;
        return terms;
      });
}

Result<Receipt> check_settlement(const Settlement& settlement) {
  const v1::Action action = settlement.action;
  if (action < v1::ACK || action > v1::EXTEND) {
    return refuse(invalid, "a settlement needs an action: ACK, NACK, REJECT, RELEASE or EXTEND");
  }
  if (const auto& details = settlement.details;
      details && ((details->has_error() && action != v1::NACK && action != v1::REJECT) ||
                  (details->has_delay() && action != v1::NACK) ||
                  (details->has_lease() && action != v1::EXTEND))) {
    return refuse(invalid,
                  "the settlement has a field that {} does not take: error goes with NACK or "
                  "REJECT, delay with NACK, and lease with EXTEND",
                  v1::Action_Name(action));
  }
  if (const auto receipt = parse_receipt(settlement.receipt)) {
    return *receipt;
  }
  return refuse(v1::INVALID_RECEIPT, "that is not a receipt; send the delivery's own, unchanged");
}

}  // namespace

Result<v1::Subscribed> Consuming::subscribe(CallerId caller, const Subscribe& command) {
  const auto terms = terms_of(command);
  return terms.and_then([&](const Terms&) { return source_of(command.start); })
      .map([&](Queue* queue) {
        v1::Subscribed subscribed;
        subscribed.set_queue(queue->name());
        *subscribed.mutable_lease() = wire::to_proto(add_consumer(*queue, caller, *terms));
        return subscribed;
      });
}

Result<Queue*> Consuming::source_of(const v1::SubscribeStart& start) {
  if (Topic* topic = catalog_.find_topic(start.source())) {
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
  return catalog_.lasting_queue(start.source());
}

Result<> Consuming::receive(CallerId caller, const v1::ReceiveRequest& request) {
  const auto terms = terms_of(request, context_.now.time);
  return terms.and_then([&](const Terms&) { return catalog_.lasting_queue(request.queue()); })
      .map([&](Queue* queue) { add_consumer(*queue, caller, *terms); });
}

Duration Consuming::add_consumer(Queue& queue, CallerId caller, Terms terms) {
  if (terms.lease == Duration(0)) {
    terms.lease = wire::from_proto(queue.settings().lease());
  }
  queue.consumers().add(caller, terms);
  context_.agenda.wake(queue.id());
  return terms.lease;
}

Result<Settled> Consuming::settle(CallerId caller, const Settle& command) {
  if (const auto checked = check_prefetch(command.prefetch.value_or(0)); !checked) {
    return pass_on(checked);
  }
  if (Queue* own = queue_of(caller)) {
    Consumer& subscriber = *own->consumers().find(caller);
    own->consumers().heard_from(subscriber);
    if (command.prefetch) {
      own->consumers().set_prefetch(subscriber, *command.prefetch);
    }
    context_.agenda.wake(own->id());
  }

  Settled settled;
  Queue* queue = nullptr;
  const auto turn_to = [&](Queue* next) {
    if (queue != nullptr && queue != next) {
      finish_moves(*queue);
    }
    return queue = next;
  };
  for (const Settlement& settlement : command.settlements) {
    Result<> result =
        check_settlement(settlement).and_then([&](const Receipt& receipt) -> Result<> {
          if (receipt.epoch != context_.epoch || !turn_to(catalog_.find_queue(receipt.queue))) {
            return lease_lost();
          }
          return queue->settle(receipt, settlement);
        });
    if (!result) {
      settled.refusals.push_back({settled.count, std::move(result.error())});
    }
    ++settled.count;
  }
  turn_to(nullptr);
  return settled;
}

void Consuming::leave(CallerId caller, const Leave& command) {
  Queue* queue = queue_of(caller);
  if (queue == nullptr) {
    return;
  }
  queue->leave(*queue->consumers().find(caller), command.abandoning);
  finish_moves(*queue);
  if (queue->temporary()) {
    catalog_.delete_queue(*queue);
  }
}

void Consuming::finish_moves(Queue& queue) {
  for (Parcel& parcel : queue.finish_moves()) {
    const Queue& target = catalog_.dead_letter_queue(queue);
    if (target.persistent() && !parcel.stored) {
      parcel.shed_others();
      parcel.stored = context_.chunks.store(std::move(parcel.in_memory));
    }
    target.backlog().append(std::move(parcel));
  }
}

Queue* Consuming::queue_of(CallerId caller) const {
  const auto found = context_.consuming.find(caller);
  return found == context_.consuming.end() ? nullptr : catalog_.find_queue(found->second);
}

}  // namespace weir::core
