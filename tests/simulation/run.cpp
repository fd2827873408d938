#include "tests/simulation/run.h"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "tests/simulation/actors.h"
#include "tests/simulation/records.h"

namespace weir::simulation {
namespace {

core::Budgets some_budgets(Random& random) {
  core::Budgets budgets{.tell_outcomes = true};
  const auto shrink = [&](std::size_t& budget, std::uint32_t percent,
                          std::initializer_list<std::size_t> choices) {
    if (random.percent(percent)) {
      budget = random.one_of(choices);
    }
  };
  shrink(budgets.transient_bytes, 25, {500, 5'000});
  shrink(budgets.temporary_bytes, 50, {500, 3'000});
  shrink(budgets.uncommitted_bytes, 20, {1, 1'500});
  shrink(budgets.cache_bytes, 75, {0, 500, 3'000});
  shrink(budgets.reference_bytes, 50, {0, 2'000, 10'000});
  shrink(budgets.window_bytes, 75, {0, 1'000, 4'000});
  shrink(budgets.read_ahead_bytes, 60, {1, 100'000});
  shrink(budgets.page_bytes, 80, {1, 100, 300});
  shrink(budgets.chunk_bytes, 30, {100, 600});
  shrink(budgets.chunk_messages, 70, {1, 2, 3, 5});
  shrink(budgets.chunk_references, 40, {1, 2});
  shrink(budgets.step_messages, 70, {1, 2, 7});
  shrink(budgets.groups, 30, {1, 2, 5});
  shrink(budgets.frame_bytes, 40, {1, 700});
  shrink(budgets.producers, 20, {1, 2});
  shrink(budgets.chunk_slack_bytes, 80, {0});
  shrink(budgets.spill_bytes, 30, {0, 300});
  if (random.percent(80)) {
    budgets.repack_pause = tick * random.one_of({1, 5});
  }
  if (random.percent(30)) {
    budgets.producer_expiry = std::chrono::seconds(random.one_of({1, 10}));
  }
  if (random.percent(30)) {
    budgets.breaker_expiry = tick * random.one_of({2, 40});
  }
  return budgets;
}

class Run {
 public:
  Run(std::uint64_t seed, Trace& trace)
      : random_(seed), world_(random_, trace, some_budgets(random_)), observer_(stage_, trace) {
    stage_.queues.resize(random_.between(1, 4));
    stage_.topics.resize(random_.between(1, 2));
    for (std::uint32_t count = random_.between(1, 5); count != 0; --count) {
      publishers_.emplace_back(stage_);
      askers_.emplace_back(stage_);
    }
    for (std::uint32_t count = random_.between(1, 5); count != 0; --count) {
      workers_.emplace_back(stage_);
    }
  }

  void storm() {
    const int phases = random_.percent(10) ? 12 : 4;
    constexpr int moves_per_phase = 250;
    world_.quiesce();
    operator_.set_up();
    for (int phase = 0; phase < phases; ++phase) {
      choose_weather();
      for (int move = 0; move < moves_per_phase; ++move) {
        random_.pick(moves_)();
      }
    }
  }

  void calm() {
    world_.store().space_low = false;
    world_.audit();
    bucket_users_.front().delete_all();
    scheduler_.delete_all();
    for (Worker& worker : workers_) {
      worker.leave(random_.percent(50));
    }
    // A budget that has leaked would refuse these for ever.
    for (Publisher& publisher : publishers_) {
      publisher.compose(2);
    }
    drain();
    for (int timers = 0; world_.pass_time_to_timer(); ++timers) {
      require(timers < 100, "the timers never end");
      world_.quiesce();
    }
    world_.audit();
    check_nothing_leaked(world_.store().disk());
    for (const auto& [id, job] : world_.state().jobs) {
      require(job.status != v1::Job::RUNNING, "job {} never ends", id);
    }
  }

 private:
  /// Each phase has its own mix, so that backlogs build up in one and are eaten in another.
  void choose_weather() {
    moves_.clear();
    const auto add = [&](std::initializer_list<std::size_t> weights,
                         const std::function<void()>& move) {
      moves_.insert(moves_.end(), random_.one_of(weights), move);
    };
    const auto add_client = [&](std::initializer_list<std::size_t> weights, auto move) {
      add(weights, [this, move] { world_.serving() ? move() : world_.work_storage(3); });
    };
    MemoryStore& store = world_.store();
    store.read_percent = random_.one_of({5, 50, 95});
    add_client({10, 40, 80}, [this] { random_.pick(publishers_).act(); });
    add_client({10, 100, 200}, [this] { random_.pick(workers_).act(); });
    if (meddlesome_) {
      add_client({0, 4, 20}, [this] { operator_.act(); });
      add_client({0, 3, 20}, [this] { operator_.dead_letter(); });
      add_client({0, 0, 1, 5}, [this] { janitor_.purge(); });
    } else {
      add_client({100, 200}, [this] { random_.pick(workers_).act(); });
      add({0, 100}, [this] { world_.work_storage(10); });
      add_client({0, 2}, [this] { operator_.dead_letter(); });
      add_client({0, 0, 1}, [this] { janitor_.purge(); });
    }
    add_client({0, 0, 3}, [this] { operator_.force_circuit(); });
    add_client({0, 0, 2, 8}, [this] { operator_.update(); });
    add_client({0, 0, 4}, [this] { operator_.pause(); });
    add_client({0, 0, 3}, [this] { operator_.resume_group(); });
    add_client({0, 2, 8}, [this] { janitor_.redrive(); });
    add_client({0, 4}, [this] { janitor_.tend(); });
    if (stage_.mix.bucket != 0) {
      add_client({20, 150}, [this] { random_.pick(bucket_users_).act(); });
    }
    if (stage_.mix.schedules) {
      add_client({3, 15}, [this] { scheduler_.act(); });
    }
    if (stage_.mix.requests) {
      add_client({10, 60}, [this] { random_.pick(askers_).act(); });
    }
    add_client({5, 40}, [this] { observer_.act(); });
    add({30, 100, 200}, [this] { world_.work_storage(random_.one_of({1, 1, 2, 6})); });
    add({5, 30}, [this] { world_.pass_time(tick * random_.one_of({1, 1, 2, 10})); });
    add({0, 0, 1}, [this] { world_.pass_time(std::chrono::minutes(random_.one_of({1, 20}))); });
    add({0, 3}, [this] { world_.quiesce(); });
    // Paces and rates show only if the broker keeps up with the clock for a while.
    add({0, 0, 2}, [this] {
      for (int ticks = 0; ticks < 6; ++ticks) {
        world_.quiesce();
        world_.pass_time(tick);
      }
    });
    add({0, 1}, [this] { world_.audit(); });
    add({0, 0, 1, 4}, [this] { world_.crash(); });
    add({0, 0, 2}, [this] { world_.stop(); });
    add({0, 0, 2, 6}, [&store] { store.fail_something(); });
    add({1}, [this, &store] { store.space_low = random_.percent(15); });
  }

  /// Time passes only when nothing else can happen, and only up to the broker's next timer.
  void drain() {
    std::map<std::string, CallPtr> drains;
    for (int round = 0;; ++round) {
      require(round < 5'000, "the queues or the publishers never drain");
      world_.quiesce();
      operator_.unblock();
      bool acked = false;
      bool left = false;
      for (const auto& [name, queue] : world_.state().queues) {
        left = left || !queue.copies.empty();
        acked = ack_all(name, drains[name]) || acked;
      }
      for (Publisher& publisher : publishers_) {
        left = publisher.flush() || left;
      }
      world_.quiesce();
      const bool mail = std::ranges::any_of(
          drains, [](const auto& named) { return !named.second->inbox.empty(); });
      if (!acked && !mail) {
        if (!left) {
          return;
        }
        world_.pass_time_to_timer();
      }
    }
  }

  bool ack_all(const std::string& queue, CallPtr& call) {
    if (!call || call->ended) {
      core::Subscribe command{.prefetch = random_.one_of({3, 100})};
      command.start.set_source(queue);
      if (random_.percent(stage_.mix.batch)) {
        *command.start.mutable_batch() = stage_.mix.some_batch();
      }
      call = world_.open_and_send(command);
    }
    const std::vector<core::Reply> replies = std::exchange(call->inbox, {});
    for (const core::Reply& reply : replies) {
      if (const auto* frame = std::get_if<core::Delivered>(&reply)) {
        const std::vector<Shown> messages = Shown::from(*frame);
        core::Settle command;
        for (const Shown& shown : messages) {
          command.settlements.push_back({shown.receipt, v1::ACK});
        }
        world_.send(*call, command);
      }
    }
    return !replies.empty();
  }

  Random random_;
  World world_;
  Stage stage_{world_, random_, {"a", "b", "c", "d"}, {"s", "t"}};
  /// In the other runs queues last, and consumers get far into them.
  const bool meddlesome_ = random_.percent(50);
  Operator operator_{stage_};
  Janitor janitor_{stage_};
  Scheduler scheduler_{stage_};
  Observer observer_;
  std::vector<Publisher> publishers_;
  std::vector<Worker> workers_;
  std::vector<Asker> askers_;
  std::array<BucketUser, 3> bucket_users_{BucketUser(stage_), BucketUser(stage_),
                                          BucketUser(stage_)};
  /// Each as often as its weight.
  std::vector<std::function<void()>> moves_;
};

}  // namespace

void run(std::uint64_t seed, Trace& trace) {
  Run run(seed, trace);
  try {
    run.storm();
    run.calm();
  } catch (const Undecidable&) {
    trace.reach("undecidable");
  }
}

}  // namespace weir::simulation
