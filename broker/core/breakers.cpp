#include "broker/core/breakers.h"

#include <algorithm>
#include <utility>

#include "broker/core/consumers.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {

void Breakers::restore(const storage::Record& record) {
  const auto saved = keys::parse<stored::Circuit>(record.key, record.value);
  find_or_add_circuit(saved.name()).force(saved.open());
}

void Breakers::attach(Consumer& consumer, QueueId queue, std::string_view queue_name) {
  const Terms& terms = consumer.terms;
  if (!terms.breaker || is_off(*terms.breaker)) {
    return;
  }
  const v1::BreakerSettings& settings = *terms.breaker;
  if (!settings.circuit().empty()) {
    consumer.breaker = &find_or_add_circuit(settings.circuit(), settings);
  } else {
    // Receives that give no id are one consumer, but each such subscriber is another.
    const bool stranger = terms.subscriber_id.empty() && !consumer.is_receive();
    const std::string key =
        fmt::format("{} {} {}", static_cast<std::uint64_t>(queue),
                    stranger ? static_cast<std::uint64_t>(consumer.id) : 0, terms.subscriber_id);
    const std::string& who = terms.name.empty() ? terms.subscriber_id : terms.name;
    consumer.breaker = &find_or_add(
        own_, key,
        fmt::format("the breaker of {} on queue {}", who.empty() ? "a consumer" : wire::quote(who),
                    wire::quote(queue_name)),
        settings);
  }
  if (!only_names_circuit(settings)) {
    consumer.breaker->configure(settings);
  }
  consumer.breaker->join(consumer);
  review(*consumer.breaker);
}

void Breakers::detach(Consumer& consumer) {
  Breaker* breaker = std::exchange(consumer.breaker, nullptr);
  if (breaker == nullptr) {
    return;
  }
  breaker->leave(consumer);
  const bool may_return = !consumer.terms.subscriber_id.empty() || consumer.is_receive();
  if (!breaker->in_use() && breaker->settings().circuit().empty() &&
      (breaker->at_rest() || !may_return)) {
    erase(*breaker);
  } else {
    review(*breaker);
  }
}

Result<const Breaker*> Breakers::circuit(std::string_view name) const {
  if (const auto found = circuits_.find(name); found != circuits_.end()) {
    return &found->second;
  }
  return refuse(v1::CIRCUIT_NOT_FOUND,
                "no circuit named {} is in use; check the name, or start a consumer on it",
                wire::quote(name));
}

Result<const Breaker*> Breakers::force(const v1::ForceCircuitRequest& request) {
  using Request = v1::ForceCircuitRequest;
  const std::string& name = request.name();
  if (request.force() < Request::OPEN || request.force() > Request::RESET) {
    return refuse(v1::INVALID_REQUEST, "force must be OPEN, CLOSED or RESET");
  }
  const bool reset = request.force() == Request::RESET;
  if (const Result<> known = reset ? circuit(name).map([](auto) {}) : check_name(name); !known) {
    return pass_on(known);
  }
  Breaker& breaker = find_or_add_circuit(name);
  if (reset) {
    context_.journal.batch().erase(keys::circuit(name));
    breaker.force(std::nullopt);
  } else {
    stored::Circuit saved;
    saved.set_name(name);
    saved.set_open(request.force() == Request::OPEN);
    context_.journal.batch().put(keys::circuit(name), saved.SerializeAsString());
    breaker.force(saved.open());
  }
  review(breaker);
  return &breaker;
}

void Breakers::catch_up() {
  const Time now = context_.now.time;
  while (!timers_.empty() && timers_.begin()->first.first <= now) {
    timers_.begin()->second->on_timer();
  }
  while (!expiries_.empty() && (expiries_.begin()->first.first <= now ||
                                expiries_.size() > context_.budgets.idle_breakers)) {
    erase(*expiries_.begin()->second);
  }
}

Time Breakers::next_timer() const {
  const auto first_of = [](const Breaker::Schedule& schedule) {
    return schedule.empty() ? never : schedule.begin()->first.first;
  };
  return std::min(first_of(timers_), first_of(expiries_));
}

Breaker& Breakers::find_or_add(ByName& among, const std::string& key, const std::string& label,
                               const v1::BreakerSettings& settings) {
  const Breaker::Serial serial{++last_serial_};
  const auto [place, added] = among.try_emplace(key, context_, timers_, serial, label, settings);
  if (added) {
    homes_.emplace(serial, Home{&among, place});
  }
  return place->second;
}

Breaker& Breakers::find_or_add_circuit(const std::string& name,
                                       const v1::BreakerSettings& settings) {
  v1::BreakerSettings first = with_defaults(settings);
  first.set_circuit(name);
  return find_or_add(circuits_, name, fmt::format("circuit {}", wire::quote(name)), first);
}

void Breakers::review(Breaker& breaker) {
  Time& expires = homes_.at(breaker.serial()).expires;
  expiries_.erase({expires, breaker.serial()});
  expires = never;
  if (!breaker.in_use()) {
    const Time quiet_from = breaker.timer() == never ? context_.now.time : breaker.timer();
    expires = quiet_from + context_.budgets.breaker_expiry;
    expiries_.emplace(std::pair(expires, breaker.serial()), &breaker);
  }
}

void Breakers::erase(Breaker& breaker) {
  const Home home = homes_.extract(breaker.serial()).mapped();
  expiries_.erase({home.expires, breaker.serial()});
  home.among->erase(home.place);
}

}  // namespace weir::core
