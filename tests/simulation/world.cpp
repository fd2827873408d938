#include "tests/simulation/world.h"

#include <algorithm>

#include "tests/simulation/audit.h"
#include "tests/simulation/describe.h"
#include "tests/simulation/records.h"

namespace weir::simulation {

using Phase = runtime::Namespace::State;

World::World(Random& random, Trace& trace, const core::Budgets& budgets)
    : random_(random), trace_(trace), budgets_(budgets) {
  now_.time = Time(std::chrono::days(20'000));
  // Apart, so that a timer that ran on the wrong clock would show.
  now_.wall = now_.time + std::chrono::hours(random.one_of({-1, 1}));
  store_.hooks.sealed = [this] { sealed_ = true; };
  store_.hooks.synced = [this] { referee_.synced(); };
  store_.hooks.acquired = [this] {
    check_sound(store_.disk());
    referee_.restart();
    audit_reloaded();
  };
  start();
}

void World::start() {
  for (const auto& [id, call] : std::exchange(calls_, {})) {
    referee_.cut_off(id, false);
    call->ended = true;
  }
  store_.crash();
  space_.emplace("default", store_, budgets_, [this] { woken_ = true; });
  space_->watch([this](const core::Effects& effects) {
    answers_ = effects.answers;
    events_ = effects.events;
  });
  poll();
}

bool World::serving() const {
  return space_->state() == Phase::serving;
}

CallPtr World::open() {
  auto call = std::make_shared<Call>(arrivals_);
  call->id = space_->attach(*call);
  return calls_[call->id] = call;
}

void World::send(const Call& call, const core::Command& command) {
  // Only publishes gather, since clients choose their other moves by what the model has.
  const bool publish = std::holds_alternative<core::Publish>(command);
  if (gathering_ && !publish) {
    poll();
  }
  if (call.ended || !serving()) {
    return;
  }
  now_.wall += Duration(gathering_ ? 0 : 1);
  if (trace_.verbose) {
    trace_.note("{} > {}", static_cast<std::uint64_t>(call.id), describe(command));
  }
  broker_now_ = now_;
  require(space_->submit(call.id, command, now_).has_value(), "a serving namespace refuses");
  referee_.submitted(call.id, command);
  gathering_ = publish && random_.percent(30);
  if (!gathering_) {
    poll();
  }
}

CallPtr World::open_and_send(const core::Command& command) {
  CallPtr call = open();
  send(*call, command);
  return call;
}

void World::poll() {
  woken_ = false;
  gathering_ = false;
  const Phase before = space_->state();
  if (before != Phase::stopping) {
    broker_now_ = now_;
  }
  answers_.clear();
  events_.clear();
  timer_ = space_->poll(now_);
  woken_ = woken_ || timer_ <= now_.time;
  if (const auto& error = space_->fatal_error()) {
    require(error->starts_with("simulated"), "the namespace stopped: {}", *error);
  }
  if (before == Phase::loading && serving()) {
    referee_.model.loaded();
  }
  judge_turn();
  std::erase_if(calls_, [&](const auto& each) {
    const auto& [id, call] = each;
    const bool over = call->ended || (call.use_count() == 1 && !referee_.awaits_reply(id));
    if (over) {
      space_->detach(id);
    }
    return over;
  });
  if (space_->state() == Phase::stopped) {
    trace_.reach("stop");
    start();
  }
}

void World::judge_turn() {
  const Call::Replies arrivals = std::exchange(arrivals_, {});
  auto arrival = arrivals.begin();
  auto event = events_.begin();
  for (std::size_t done = 0;; ++done) {
    for (; event != events_.end() && event->answers_before == done; ++event) {
      follow(*event);
    }
    if (done == answers_.size()) {
      break;
    }
    const auto& [caller, reply] = answers_[done];
    if (!in_call(caller)) {
      continue;
    }
    if (!serving() && std::holds_alternative<core::Delivered>(reply)) {
      // A stopping broker keeps it back, but the commands that it resumes meet those leases.
      referee_.replied(caller, reply);
      continue;
    }
    require(arrival != arrivals.end() && arrival->first == caller, "an answer is not sent");
    judge(caller, arrival++->second);
  }
  for (; arrival != arrivals.end(); ++arrival) {
    judge(arrival->first, arrival->second);
  }
  referee_.model.excuse_ticks(store_.last_reported_space_low());
  if (std::exchange(sealed_, false)) {
    referee_.sealed();
  }
  if (serving()) {
    referee_.end_turn();
  }
}

bool World::in_call(CallerId caller) const {
  const auto found = calls_.find(caller);
  return found != calls_.end() && !found->second->ended;
}

void World::follow(const core::Event& event) {
  referee_.model.excuse_ticks(store_.last_reported_space_low());
  std::visit([this](const auto& what) { referee_.follow(what); }, event.what);
  if (const auto* applied = std::get_if<core::Applied>(&event.what);
      applied != nullptr && !in_call(applied->caller)) {
    referee_.cut_off(applied->caller, false);
  }
}

void World::judge(CallerId caller, core::Reply reply) {
  if (trace_.verbose) {
    trace_.note("{} < {}", static_cast<std::uint64_t>(caller), describe(reply));
  }
  Call& call = *calls_.at(caller);
  require(!call.ended, "a reply follows an error");
  const auto* error = std::get_if<v1::Error>(&reply);
  if (error != nullptr && !serving() &&
      (error->reason() == v1::SHUTTING_DOWN || error->reason() == v1::STORAGE_UNAVAILABLE)) {
    referee_.cut_off(caller, space_->state() == Phase::stopped && !space_->fatal_error());
  } else {
    referee_.replied(caller, reply);
  }
  call.ended = error != nullptr;
  call.inbox.push_back(std::move(reply));
}

void World::work_storage(std::uint32_t steps) {
  for (; steps != 0 && store_.step(); --steps) {
    if (woken_ && random_.percent(70)) {
      poll();
    }
  }
  if (gathering_ || (woken_ && random_.percent(80))) {
    poll();
  }
}

void World::pass_time(Duration span) {
  if (gathering_) {
    poll();
  }
  const Duration whole = (span + tick - Duration(1)) / tick * tick;
  now_ = {now_.time + whole, now_.wall + whole};
  trace_.note("{} ms pass", whole.count() / 1000);
  if (serving()) {
    broker_now_ = now_;
    referee_.model.catch_up();
  }
  if (timer_ <= now_.time) {
    poll();
  }
}

bool World::pass_time_to_timer() {
  if (timer_ == core::never) {
    return false;
  }
  pass_time(timer_ - now_.time);
  return true;
}

void World::crash() {
  trace_.note("crash");
  start();
}

void World::stop() {
  // This also sets the clock that stands still during the stop.
  poll();
  trace_.note("stop");
  space_->stop();
  poll();
}

void World::quiesce() {
  for (int steps = 0;; ++steps) {
    require(steps < 100'000, "storage never goes quiet");
    if (woken_ || gathering_) {
      poll();
    }
    if (store_.step() || woken_) {
      continue;
    }
    if (serving()) {
      break;
    }
    require(pass_time_to_timer(), "the namespace never serves again");
  }
  referee_.check_all_answered();
  referee_.model.check_nothing_overdue(store_.last_reported_space_low());
  referee_.model.check_nobody_starves(store_.last_reported_space_low());
}

void World::audit() {
  // A redrive that waits for room looks again in any turn, and must not first do so in the audit.
  do {
    quiesce();
    poll();
  } while (!events_.empty() || !serving());
  quiesce();
  trace_.note("audit");
  check_records(store_.disk(), state(), trace_);
  const auto sealed = std::exchange(store_.hooks.sealed, [this] { referee_.sealed(); });
  Audit(*space_, store_, random_, now_).compare(referee_.model);
  store_.hooks.sealed = sealed;
  require(arrivals_.empty(), "looking makes something happen");
  audit_reloaded();
}

void World::audit_reloaded() {
  trace_.note("audit of a reloaded copy");
  Trace unused;
  Model expected(unused, now_, budgets_);
  expected.restart_from(state());
  MemoryStore store(random_, unused, store_.disk());
  runtime::Namespace space("default", store, budgets_, [] {});
  space.watch([&](const core::Effects& effects) {
    for (const core::Event& event : effects.events) {
      expected.excuse_ticks(false);
      if (const auto* moved = std::get_if<core::Moved>(&event.what)) {
        expected.follow(*moved);
      } else if (const auto* ended = std::get_if<core::JobEnded>(&event.what)) {
        expected.follow(*ended);
      } else if (const auto* ticked = std::get_if<core::Ticked>(&event.what)) {
        expected.follow(*ticked);
      }
    }
    expected.excuse_ticks(false);
  });
  Audit audit(space, store, random_, now_);
  expected.check_nothing_overdue();
  audit.compare(expected);
  check_records(store.disk(), expected.state, trace_);
  trace_.note("end of the audit");
}

}  // namespace weir::simulation
