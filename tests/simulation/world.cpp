#include "tests/simulation/world.h"

#include <algorithm>

#include "tests/simulation/audit.h"
#include "tests/simulation/describe.h"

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
    referee_.restart();
    audit_reloaded(referee_.model);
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
  // The model must hear of each delivery before the next command, unless both are publishes.
  const bool publish = std::holds_alternative<core::Publish>(command);
  if (gathering_ && !publish) {
    poll();
  }
  if (call.ended || !serving()) {
    return;
  }
  now_.wall += Duration(1);
  trace_.note("{} > {}", static_cast<std::uint64_t>(call.id), describe(command));
  broker_now_ = now_;
  require(space_->submit(call.id, command, now_).has_value(), "a serving namespace refuses");
  gathering_ = publish && random_.percent(30);
  if (gathering_) {
    referee_.submitted(call.id, command);
    return;
  }
  poll([&] {
    if (std::ranges::any_of(events_, [](const core::Event& event) {
          const auto* wait = std::get_if<core::Waited>(&event.what);
          return wait != nullptr && !wait->over;
        })) {
      trace_.note("{} waits", static_cast<std::uint64_t>(call.id));
      referee_.postponed(call.id, command);
    } else if (publish || serving()) {
      referee_.submitted(call.id, command);
    }
  });
}

CallPtr World::open_and_send(const core::Command& command) {
  CallPtr call = open();
  send(*call, command);
  return call;
}

void World::poll(const std::function<void()>& before_replies) {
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
  before_replies();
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
  for (std::size_t done = 0;; ++done) {
    for (const auto& [what, answers_before] : events_) {
      if (const auto* wait = std::get_if<core::Waited>(&what);
          wait != nullptr && wait->over && answers_before == done) {
        resume(wait->caller);
      }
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
  if (std::exchange(sealed_, false)) {
    referee_.sealed();
  }
  if (serving()) {
    referee_.model.end_turn();
  }
}

bool World::in_call(CallerId caller) const {
  const auto found = calls_.find(caller);
  return found != calls_.end() && !found->second->ended;
}

void World::resume(CallerId caller) {
  trace_.note("{} goes on", static_cast<std::uint64_t>(caller));
  referee_.resumed(caller);
  if (!in_call(caller)) {
    referee_.cut_off(caller, false);
  }
}

void World::judge(CallerId caller, core::Reply reply) {
  trace_.note("{} < {}", static_cast<std::uint64_t>(caller), describe(reply));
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
  referee_.model.check_nobody_starves();
}

void World::audit() {
  quiesce();
  trace_.note("audit");
  check_records(store_.disk(), state());
  Audit(*space_, store_, random_, now_).compare(referee_.model);
  require(arrivals_.empty(), "looking makes something happen");
  Model reloaded(trace_, now_, budgets_);
  reloaded.restart_from(state());
  audit_reloaded(reloaded);
}

void World::audit_reloaded(Model& expected) {
  trace_.note("audit of a reloaded copy");
  Trace unused;
  MemoryStore store(random_, unused, store_.disk());
  runtime::Namespace space("default", store, budgets_, [] {});
  Audit audit(space, store, random_, now_);
  audit.learn_fates(expected.state);
  audit.compare(expected);
  check_records(store.disk(), expected.state);
}

}  // namespace weir::simulation
