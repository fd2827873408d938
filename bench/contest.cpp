#include "bench/contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "bench/machine.h"
#include "bench/scratch.h"
#include "bench/turn.h"

namespace weir::bench {
namespace {

/// One contestant's place in a round.
class Seat {
 public:
  Seat(const Contestant& contestant, const Workload& workload, const Plan& plan)
      : contestant_(contestant),
        workload_(workload),
        plan_(plan),
        scratch_(plan.scratch),
        entry_{.contestant = contestant.name} {}

  void play() {
    if (!entry_.failure.empty()) {
      return;
    }
    try {
      if (!driver_) {
        start();
      }
      // What others left unwritten would otherwise be written in this turn.
      sync_file_system(scratch_.path());
      driver_->server().signal(SIGCONT);
      entry_.turns.push_back(take_turn(*driver_, workload_, plan_.turn_length));
      driver_->server().signal(SIGSTOP);
      tell(fmt::format("{:.0f}/s", entry_.turns.back().at(Metric::rate)));
    } catch (const std::exception& error) {
      driver_.reset();
      entry_.turns.clear();
      entry_.failure = error.what();
      tell(entry_.failure);
    }
  }

  [[nodiscard]] const Entry& entry() const { return entry_; }

 private:
  void start() {
    driver_ = contestant_.start(workload_, scratch_.path());
    entry_.version = driver_->version();
    const Safety on_disk = driver_->syncs() ? Safety::synced : Safety::unsynced;
    entry_.safety = workload_.persistent ? on_disk : Safety::memory;
  }

  void tell(std::string_view news) const {
    fmt::print(stderr, "{:<18} {:<12} {}\n", workload_.name, contestant_.name, news);
  }

  const Contestant& contestant_;
  const Workload& workload_;
  const Plan& plan_;
  Scratch scratch_;
  std::unique_ptr<Driver> driver_;
  Entry entry_;
};

void set_pace(Workload& workload, const Results& earlier) {
  const Round* plain = earlier.find(plain_workload);
  const Entry* best = plain ? plain->best_peer(Metric::rate, Safety::synced) : nullptr;
  if (best) {
    workload.offered_rate = *best->figure(Metric::rate) / 2;
  }
  workload.description +=
      fmt::format(" of {:.0f}/s ({})", workload.offered_rate,
                  best ? fmt::format("half of {}'s top rate", best->contestant)
                       : fmt::format("fixed, as no syncing peer ran {}", plain_workload));
}

bool is_share_of_plain(const Target& target) {
  return target.first && target.first->against == Against::plain_weir;
}

Round play_round(const Workload& workload, const Plan& plan) {
  // The machine's speed drifts, so what a feature is compared with takes turns with it.
  const Workload plain = workload.control();
  const Contestant control{plain.name, plan.contestants.front().start};
  std::deque<Seat> seats;
  for (const Contestant& contestant : plan.contestants) {
    if (contestant.enters(workload)) {
      seats.emplace_back(contestant, workload, plan);
    }
  }
  if (!seats.empty() && std::ranges::any_of(workload.targets, is_share_of_plain)) {
    seats.emplace_back(control, plain, plan);
  }
  for (unsigned repeat = 0; repeat < plan.repeats; ++repeat) {
    for (Seat& seat : seats) {
      seat.play();
    }
  }
  Round round{.workload = workload};
  for (const Seat& seat : seats) {
    round.entries.push_back(seat.entry());
  }
  return round;
}

}  // namespace

Results run_contest(const Plan& plan) {
  Results results{.machine = describe_machine(plan.scratch),
                  .repeats = plan.repeats,
                  .turn_length = plan.turn_length};
  for (Workload workload : plan.workloads) {
    if (workload.sending == Sending::paced) {
      set_pace(workload, results);
    } else if (workload.keys != 0) {
      workload.description += fmt::format(", over {} keys", workload.keys);
    }
    results.rounds.push_back(play_round(workload, plan));
  }
  return results;
}

}  // namespace weir::bench
