#include "broker/core/consumers.h"

#include <algorithm>

namespace weir::core {

void Consumers::configure(const v1::QueueSettings& settings, std::string_view queue_name) {
  limiter_.set_rate(settings.rate_limit().count(),
                    wire::from_proto(settings.rate_limit().period()));
  single_active_ = settings.single_active();
  active_ = single_active_ ? active_ : nullptr;
  const auto text = [](const std::optional<v1::BreakerSettings>& breaker) {
    return breaker ? std::optional(breaker->SerializeAsString()) : std::nullopt;
  };
  for (auto& [id, consumer] : consumers_) {
    if (auto breaker = breaker_for(consumer.terms, settings);
        consumer.listens() && text(breaker) != text(consumer.terms.breaker)) {
      change_breaker(consumer, std::move(breaker), queue_name);
    }
  }
}

void Consumers::change_breaker(Consumer& consumer, std::optional<v1::BreakerSettings> settings,
                               std::string_view queue_name) {
  leave_breaker(consumer);
  consumer.terms.breaker = std::move(settings);
  breakers_.attach(consumer, backlog_.id(), queue_name);
  reconsider(consumer);
  if (consumer.is_subscribed()) {
    v1::Breaker none;
    none.set_state(v1::Breaker::CLOSED);
    none.mutable_settings()->set_threshold(0);
    context_.journal.answer_now(consumer.id,
                                consumer.breaker != nullptr ? consumer.breaker->describe() : none);
  }
}

void Consumers::leave_breaker(Consumer& consumer) {
  if (consumer.breaker == nullptr) {
    return;
  }
  // A circuit that others share must not wait for a probe that is gone.
  for (const Located& message : held_by(consumer)) {
    consumer.breaker->lease_ended(message.entry.turn);
  }
  probers_.erase({consumer.breaker->serial(), consumer.id});
  breakers_.detach(consumer);
}

bool Consumers::can_share_with(const Terms& terms) const {
  if (!terms.gathers() || gathering()) {
    return terms.gathers() == gathering();
  }
  return std::ranges::none_of(consumers_, [](const auto& each) { return each.second.listens(); });
}

void Consumers::count_subscriber(const Terms& terms, int change) {
  subscribers_ += change;
  batchers_ += terms.batch ? change : 0;
  gatherers_ += terms.gathers() ? change : 0;
  followers_ += terms.follows_demand ? change : 0;
  backlog_.groups().set_gathering(gathering());
}

Consumer& Consumers::add(CallerId id, Terms terms, std::string_view queue_name) {
  Consumer& consumer = consumers_[id];
  consumer.id = id;
  consumer.terms = std::move(terms);
  consumer.peers = this;
  if (consumer.is_subscribed()) {
    count_subscriber(consumer.terms, 1);
    if (!consumer.terms.subscriber_id.empty()) {
      by_subscriber_id_.emplace(consumer.terms.subscriber_id, &consumer);
    }
  }
  context_.consuming.emplace(id, backlog_.id());
  breakers_.attach(consumer, backlog_.id(), queue_name);
  set_timer(consumer, consumer.terms.wait_until.value_or(never));
  reconsider(consumer);
  return consumer;
}

Consumer* Consumers::find(CallerId id) {
  const auto found = consumers_.find(id);
  return found == consumers_.end() ? nullptr : &found->second;
}

Consumer* Consumers::find_subscriber(const std::string& subscriber_id) const {
  const auto found = by_subscriber_id_.find(subscriber_id);
  return found == by_subscriber_id_.end() ? nullptr : found->second;
}

void Consumers::remove(Consumer& consumer) {
  const CallerId id = consumer.id;
  leave_breaker(consumer);
  unsubscribe(consumer);
  set_timer(consumer, never);
  out_of_time_.erase(id);
  consumers_.erase(id);
}

void Consumers::cut_off(Consumer& consumer, Duration grace) {
  if (consumer.held == 0) {
    remove(consumer);
    return;
  }
  unsubscribe(consumer);
  consumer.broke_holding_one = consumer.holds_one();
  for (const Located& message : held_by(consumer)) {
    extend(message.entry, grace);
  }
}

void Consumers::unsubscribe(Consumer& consumer) {
  if (filling_ == &consumer) {
    Delivered unsent;
    close_batch(unsent);
  }
  leave_line(consumer);
  context_.consuming.erase(consumer.id);
  active_ = active_ == &consumer ? nullptr : active_;
  if (consumer.is_subscribed()) {
    count_subscriber(consumer.terms, -1);
    by_subscriber_id_.erase(consumer.terms.subscriber_id);
  }
}

void Consumers::dismiss(const v1::Error& error) {
  while (!consumers_.empty()) {
    Consumer& consumer = consumers_.begin()->second;
    if (consumer.listens()) {
      context_.journal.answer(consumer.id, error);
    }
    remove(consumer);
  }
}

void Consumers::heard_from(Consumer& consumer) {
  consumer.silent = false;
  join_line(consumer);
}

void Consumers::set_prefetch(Consumer& consumer, std::uint32_t prefetch) {
  consumer.terms.prefetch = prefetch;
  leave_line(consumer);
  join_line(consumer);
}

void Consumers::reconsider(Consumer& consumer) {
  context_.agenda.wake(backlog_.id());
  if (consumer.breaker == nullptr || consumer.breaker->closed()) {
    join_line(consumer);
    return;
  }
  leave_line(consumer);
  if (consumer.breaker->wants_probe()) {
    probers_.emplace(std::pair(consumer.breaker->serial(), consumer.id), &consumer);
  }
}

bool Consumers::on_hold() const {
  return stopped_ || context_.now.time < held_until_ ||
         context_.recalling.contains(backlog_.id()) || rate_limited();
}

void Consumers::choose_active() {
  for (auto next = consumers_.begin();
       single_active_ && active_ == nullptr && next != consumers_.end(); ++next) {
    Consumer& consumer = next->second;
    active_ = consumer.is_subscribed() && !consumer.silent ? &consumer : nullptr;
  }
}

Consumer* Consumers::next_in_line() const {
  if (line_.empty() || on_hold() || filling_ != nullptr) {
    return nullptr;
  }
  if (single_active_) {
    return active_ != nullptr && active_->in_line && !handing_over() ? active_ : nullptr;
  }
  return line_.front();
}

void Consumers::dispatch(std::uint64_t& dropped) {
  choose_active();
  resume_batch(dropped);
  send_probes(dropped);
  if (next_in_line() != nullptr) {
    const Lineup& lineup = backlog_.lineup();
    const std::uint64_t supply = std::min(lineup.waiting(), allowance());
    const std::uint64_t share =
        std::max<std::uint64_t>(1, supply / (single_active_ ? 1 : line_.size()));
    // Equal shares of a flood would be many tiny frames, so quick consumers take turns instead.
    constexpr std::uint64_t flood = 100;
    // A suspect goes round the line in search of a consumer that holds nothing, and a few messages
    // in search of one that does not wait for more.
    for (std::size_t passed = 0; passed < line_.size();) {
      Consumer* next = next_in_line();
      const std::uint64_t leased = lineup.leased();
      if (next == nullptr) {
        break;
      }
      const std::uint64_t most =
          std::max<std::uint64_t>(share, supply < flood ? 1 : next->mouthful);
      const Served served = serve(*next, most, false, dropped);
      if (served == Served::all_there_was) {
        break;
      }
      passed = served == Served::passed_over && lineup.leased() == leased ? passed + 1 : 0;
    }
    // What the line took may have stood in the way of a probe.
    send_probes(dropped);
  }
  give_up_waiting();
  time_batches();
}

bool Consumers::could_serve(const Consumer& consumer) const {
  if (!consumer.has_credit() || on_hold() || on_standby(consumer) || handing_over() ||
      filling_ != nullptr) {
    return false;
  }
  if (consumer.terms.gathers()) {
    return consumer.held == 0 && (backlog_.lineup().has_prospects() ||
                                  batcher_.due(*consumer.terms.batch) <= context_.now.time);
  }
  if (!backlog_.lineup().has_prospects()) {
    return false;
  }
  const auto probe = consumer.held == 0 ? std::nullopt : backlog_.lineup().least_failed();
  return !probe ||
         (!consumer.lacks_bytes_for(probe->entry) && !consumer.must_be_idle_for(probe->entry));
}

void Consumers::send_probes(std::uint64_t& dropped) {
  for (auto next = probers_.begin(); next != probers_.end();) {
    Breaker& breaker = *next->second->breaker;
    if (!breaker.wants_probe()) {
      next = probers_.erase(next);
      continue;
    }
    if (Consumer* prober = breaker.next_prober(); prober != nullptr && prober->peers == this) {
      serve(*prober, 1, true, dropped);
      // Its messages may all have turned out to wait for their groups.
      if (breaker.wants_probe() && breaker.next_prober() != prober) {
        next = probers_.lower_bound({breaker.serial(), CallerId{}});
        continue;
      }
    } else if (prober != nullptr) {
      prober->peers->reconsider(*prober);
    }
    next = probers_.upper_bound({breaker.serial(), CallerId{UINT64_MAX}});
  }
}

Consumers::Served Consumers::serve(Consumer& consumer, std::uint64_t share, bool probe,
                                   std::uint64_t& dropped) {
  const Terms& terms = consumer.terms;
  // Any other probe is one message, so that bad ones cannot fail them all.
  if (terms.gathers() || (terms.batch && !probe)) {
    return serve_batches(consumer, share, dropped);
  }
  Lineup& lineup = backlog_.lineup();
  // Checked first, or the suspect's payload would be read on every turn for as long as it waits.
  if (!probe && consumer.held != 0 && lineup.next_is_suspect()) {
    leave_line(consumer);
    join_line(consumer);
    return Served::passed_over;
  }
  const std::uint64_t most =
      probe ? 1 : std::min<std::uint64_t>({share, terms.prefetch - consumer.held, allowance()});
  const std::uint64_t turn = ++context_.last_turn;
  bool out_of_bytes = false;
  bool met_suspect = false;
  Delivered frame;

  const auto accept = [&](Located message) {
    out_of_bytes = consumer.lacks_bytes_for(message.entry);
    met_suspect = consumer.must_be_idle_for(message.entry);
    if (out_of_bytes || met_suspect || consumer.holds_suspect) {
      return false;
    }
    if (frame.deliveries.empty()) {
      frame.deliveries.reserve(std::min<std::uint64_t>(most, context_.budgets.chunk_messages));
    }
    return deliver(consumer, message, turn, frame);
  };
  const bool more = probe ? lineup.offer_least_failed(accept) : lineup.offer(most, accept);
  if (frame.deliveries.empty() && (probe || !more)) {
    return Served::all_there_was;
  }

  leave_line(consumer);
  if (consumer.is_receive()) {
    consumer.terms.prefetch = 0;
    out_of_time_.erase(consumer.id);
    set_timer(consumer, never);
  } else if (!out_of_bytes) {
    join_line(consumer);
  }
  if (probe) {
    consumer.breaker->probe_sent(consumer, turn);
  }
  if (terms.batch) {
    frame.batches.push_back({1, terms.batch->size != 1});
  }
  limiter_.spend(context_.now.time, frame.deliveries.size());
  send(consumer, std::move(frame), dropped);
  if (!more) {
    return Served::all_there_was;
  }
  return met_suspect && consumer.in_line ? Served::passed_over : Served::all_it_can_take;
}

bool Consumers::deliver(Consumer& consumer, Located message, std::uint64_t turn,
                        Delivered& frame) const {
  auto& [reference, entry] = message;
  if (!frame.add(reference.chunk(), entry.slot, entry.history,
                 consumer.is_receive() ? wire::stock_frame_bytes : context_.budgets.frame_bytes)) {
    return false;
  }
  frame.deliveries.back().receipt = {
      context_.epoch, backlog_.id(), reference.place,           reference.first_id,
      consumer.id,    turn,          reference.index_of(entry), entry.slot};
  grant(consumer, message, turn);
  return true;
}

void Consumers::send(Consumer& consumer, Delivered frame, std::uint64_t& dropped) {
  const Time now = context_.now.time;
  if (const std::size_t count = frame.deliveries.size(); count != 0) {
    set_timer(consumer, std::min(consumer.timer, now + consumer.terms.lease));
    consumer.served = now;
    consumer.held_when_served = consumer.held;
    traffic_.delivered.add(now, count);
    consumer.traffic.delivered.add(now, count);
  } else if (frame.batches.empty()) {
    return;
  }
  if (dropped != 0) {
    context_.journal.answer_now(consumer.id, Dropped{std::exchange(dropped, 0)});
  }
  context_.journal.answer_now(consumer.id, std::move(frame));
}

void Consumers::give_up_waiting() {
  if (out_of_time_.empty()) {
    return;
  }
  const bool more_to_come = !on_hold() && !single_active_ &&
                            (backlog_.lineup().has_prospects() || backlog_.overdue() ||
                             backlog_.overdue(LaneKind::delayed));
  for (const CallerId id : std::vector(out_of_time_.begin(), out_of_time_.end())) {
    if (Consumer& consumer = consumers_.at(id); !more_to_come || !consumer.in_line) {
      context_.journal.answer_now(id, Delivered{});
      remove(consumer);
    }
  }
}

void Consumers::grant(Consumer& consumer, Located message, std::uint64_t turn) const {
  auto& [reference, entry] = message;
  entry.turn = turn;
  entry.holder = &consumer;
  entry.lease_ends = context_.now.time + consumer.terms.lease;
  ++consumer.held;
  consumer.held_bytes += entry.size;
  consumer.holds_suspect = consumer.holds_suspect || entry.suspect();
  ++consumer.holds.try_emplace(reference.place, &reference, 0).first->second.second;
  if (consumer.terms.batch) {
    ++consumer.batches[turn].held;
  }
}

void Consumers::extend(Entry& entry, Duration lease) {
  Consumer& holder = *entry.holder;
  entry.lease_ends = context_.now.time + lease;
  set_timer(holder, std::min(holder.timer, entry.lease_ends));
}

bool Consumers::reclaim(Consumer& consumer, Located message, std::uint64_t turn) {
  const Consumer* holder = message.entry.holder;
  if (holder == nullptr) {
    if (!backlog_.lineup().lease(message, turn)) {
      return false;
    }
  } else if (holder->breaker == consumer.breaker) {
    // If it is a probe, it still is.
    take_back(message, false);
  } else {
    end_lease(message);
  }
  grant(consumer, message, turn);
  extend(message.entry, consumer.terms.lease);
  if (!consumer.has_credit()) {
    leave_line(consumer);
  }
  return true;
}

void Consumers::succeeded(const Entry& entry) {
  if (Consumer& holder = *entry.holder; holder.breaker != nullptr && holder.terms.batch) {
    holder.batches.at(entry.turn).acked = true;
  } else if (holder.breaker != nullptr) {
    holder.breaker->succeeded(entry.turn);
  }
}

void Consumers::failed(const Entry& entry, const std::string& error_type) {
  if (Consumer& holder = *entry.holder; holder.terms.batch) {
    holder.batches.at(entry.turn).failure = error_type;
  } else {
    holder.breaker->failed(entry.turn, error_type);
  }
}

void Consumers::end_lease(Located message) {
  take_back(message, message.entry.holder->breaker != nullptr);
}

void Consumers::take_back(Located message, bool tell_breaker) {
  Consumer& holder = *std::exchange(message.entry.holder, nullptr);
  if (holder.terms.batch) {
    end_lease_in_batch(holder, message.entry.turn, tell_breaker);
  } else if (tell_breaker) {
    holder.breaker->lease_ended(message.entry.turn);
  }
  --holder.held;
  holder.held_bytes -= message.entry.size;
  holder.holds_suspect = holder.holds_suspect && holder.held != 0;
  if (const auto hold = holder.holds.find(message.reference.place); --hold->second.second == 0) {
    holder.holds.erase(hold);
  }
  if (holder.held == 0 && !holder.is_subscribed()) {
    remove(holder);
  } else {
    join_line(holder);
  }
}

std::vector<Located> Consumers::held_by(const Consumer& consumer) {
  std::vector<Located> messages;
  for (const auto& [place, hold] : consumer.holds) {
    for (Entry& entry : hold.first->entries) {
      if (entry.holder == &consumer) {
        messages.push_back({*hold.first, entry});
      }
    }
  }
  return messages;
}

std::optional<Consumers::Expired> Consumers::next_expired() {
  const Time now = context_.now.time;
  while (next_consumer_timer() <= now) {
    Consumer& consumer = consumers_.at(timers_.begin()->second);
    if (consumer.is_receive() && consumer.listens()) {
      out_of_time_.insert(consumer.id);
    }
    // One timer for each consumer costs nothing per message, and a look at all that it holds when
    // it fires. The least gap bounds how often that is.
    constexpr std::chrono::milliseconds least_gap{20};
    Expired expired{.stream_broke = consumer.broken()};
    Time next = never;
    for (const Located& message : held_by(consumer)) {
      if (message.entry.lease_ends <= now) {
        expired.messages.push_back(message);
      } else {
        next = std::min(next, std::max(message.entry.lease_ends, now + least_gap));
      }
    }
    set_timer(consumer, next);
    if (!expired.messages.empty()) {
      // The next subscriber takes over everything, or the two would work side by side.
      if (active_ == &consumer) {
        active_ = nullptr;
        expired.messages = held_by(consumer);
      }
      expired.alone = consumer.broke_holding_one.value_or(consumer.holds_one());
      consumer.silent = true;
      leave_line(consumer);
      return expired;
    }
  }
  return std::nullopt;
}

Time Consumers::next_timer() const {
  const Time now = context_.now.time;
  return std::min({next_consumer_timer(), now < held_until_ ? held_until_ : never,
                   limiter_.next_allowance(now), next_batch_});
}

void Consumers::join_line(Consumer& consumer) {
  if (!consumer.in_line && consumer.has_credit() &&
      (consumer.breaker == nullptr || consumer.breaker->closed())) {
    consumer.in_line = line_.insert(line_.end(), &consumer);
  }
}

void Consumers::leave_line(Consumer& consumer) {
  if (consumer.in_line) {
    line_.erase(*std::exchange(consumer.in_line, std::nullopt));
  }
}

void Consumers::set_timer(Consumer& consumer, Time time) {
  if (time == consumer.timer) {
    return;
  }
  timers_.erase({consumer.timer, consumer.id});
  consumer.timer = time;
  if (time != never) {
    timers_.emplace(time, consumer.id);
  }
}

}  // namespace weir::core
