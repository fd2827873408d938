#include "tests/crash/nemesis.h"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <thread>

namespace weir::crash {
namespace {

using namespace std::chrono_literals;
using test::DiskWork;

constexpr std::array<const char*, upset_kinds> upset_names = {
    "frozen broker",   "killed producer", "killed consumer",   "frozen producer",
    "frozen consumer", "cut connections", "swallowed answers", "late requests",
    "failed sync",     "slow sync",       "full disk"};
constexpr std::array work_names = {"the foreground", "a flush", "a compaction", "log reuse"};

/// About as many operations as each `DiskWork` takes. The first is for opening the store.
constexpr std::array<std::size_t, 4> operations_of = {60, 100, 12, 3};
constexpr Cut no_cut{SIZE_MAX};

}  // namespace

void Nemesis::pause_up_to(std::chrono::milliseconds most) {
  std::this_thread::sleep_for(below(most / 1us) * 1us);
}

/// Often past a hasty client's timeout, and now and then past a lease.
void Nemesis::let_it_last() {
  pause_up_to(percent(10) ? 2000ms : 300ms);
}

std::size_t Nemesis::pick_client(bool producer) {
  while (true) {
    if (const std::size_t slot = below(parts.size()); parts.at(slot).produces == producer) {
      return slot;
    }
  }
}

void Nemesis::freeze(test::Process& process) {
  process.signal(SIGSTOP);
  let_it_last();
  process.signal(SIGCONT);
}

/// Returns once the count `sign` shows that the broker has met the fault.
void Nemesis::spoil_disk(DiskOrder order, std::size_t Stage::DiskCounts::* sign) {
  const std::size_t before = stage_.order(DiskOrder::nothing).*sign;
  stage_.order(order);
  stage_.await("the disk's fault to strike",
               [&] { return stage_.order(DiskOrder::nothing).*sign > before; });
}

void Nemesis::upset(Upset upset) {
  switch (upset) {
    case Upset::frozen_broker:
      freeze(stage_.broker());
      break;
    case Upset::killed_producer:
    case Upset::killed_consumer:
      stage_.start_client(pick_client(upset == Upset::killed_producer));
      break;
    case Upset::frozen_producer:
    case Upset::frozen_consumer:
      freeze(stage_.client(pick_client(upset == Upset::frozen_producer)));
      break;
    case Upset::cut_connections:
      stage_.relay().partition();
      let_it_last();
      stage_.relay().heal();
      break;
    case Upset::swallowed_answers:
      stage_.relay().swallow_answers();
      let_it_last();
      stage_.relay().cut();
      break;
    case Upset::late_requests:
      stage_.relay().hold_requests();
      pause_up_to(100ms);
      stage_.relay().cut_off_held_clients();
      let_it_last();
      stage_.relay().deliver_held_requests();
      break;
    case Upset::failed_sync:
      spoil_disk(DiskOrder::fail_next_sync, &Stage::DiskCounts::failures);
      break;
    case Upset::slow_sync:
      spoil_disk(DiskOrder::hold_syncs, &Stage::DiskCounts::syncs);
      let_it_last();
      stage_.order(DiskOrder::release_syncs);
      break;
    case Upset::full_disk:
      spoil_disk(DiskOrder::fill, &Stage::DiskCounts::failures);
      let_it_last();
      stage_.order(DiskOrder::free);
      break;
  }
  ++faults_[upset_names.at(static_cast<std::size_t>(upset))];
  stage_.await_traffic();
}

void Nemesis::maybe_upset(bool faulty_disk) {
  if (percent(20)) {
    upset(static_cast<Upset>(
        below(faulty_disk ? upset_kinds : static_cast<std::size_t>(Upset::failed_sync))));
  }
  // The first clients to come back would otherwise be the only ones that many brokers see.
  if (percent(10)) {
    stage_.await_everybody();
  }
}

/// Clients must then resend, to the next broker, what this one has stored.
void Nemesis::maybe_swallow_answers() {
  if (percent(20)) {
    stage_.relay().swallow_answers();
  }
}

void Nemesis::await_cut(bool in_recovery) {
  stage_.await("the power cut", [] { return false; });
  const DiskWork work = *stage_.power_cut();
  const char* when = !in_recovery          ? "under load"
                     : stage_.has_served() ? "after recovery"
                                           : "in recovery";
  ++faults_[fmt::format("power cut {}, in {}", when,
                        work_names.at(static_cast<std::size_t>(work)))];
}

void Nemesis::cut_power() {
  // Each recovery adds files, so every few of them set off a compaction.
  stage_.start_on_faulty_disk(percent(15) ? Cut{below(12), DiskWork::compaction} : no_cut);
  stage_.await_traffic();
  stage_.order(DiskOrder::cut_after, no_cut);
  if (stage_.power_cut()) {
    await_cut(true);
    return;
  }
  maybe_upset(true);
  maybe_swallow_answers();
  // The cut then tests what the broker made of bytes that it can read and the disk does not have.
  const bool after_failed_sync = percent(10);
  if (after_failed_sync) {
    spoil_disk(DiskOrder::fail_next_sync, &Stage::DiskCounts::failures);
  }
  stage_.order(DiskOrder::cut_after, {below(after_failed_sync ? 150 : 60)});
  await_cut(false);
}

void Nemesis::cut_power_in_recovery() {
  stage_.start_on_faulty_disk(Cut{below(operations_of[0])});
  await_cut(true);
}

void Nemesis::cut_power_during(DiskWork work) {
  stage_.start_on_faulty_disk();
  stage_.await_traffic();
  stage_.order(DiskOrder::cut_after,
               {below(operations_of.at(static_cast<std::size_t>(work))), work});
  stage_.board().surge = true;
  await_cut(false);
  stage_.board().surge = false;
}

void Nemesis::kill() {
  const bool faulty_disk = percent(20);
  if (faulty_disk) {
    stage_.start_on_faulty_disk();
  } else {
    stage_.start_weir();
  }
  stage_.await_traffic();
  maybe_upset(faulty_disk);
  maybe_swallow_answers();
  if (faulty_disk) {
    spoil_disk(DiskOrder::hold_syncs, &Stage::DiskCounts::syncs);
  }
  pause_up_to(50ms);
  stage_.kill_broker();
  ++faults_[faulty_disk ? "kill under load, in a sync" : "kill under load, of weir serve"];
}

void Nemesis::kill_in_recovery() {
  stage_.start_weir();
  pause_up_to(80ms);
  const bool late = stage_.has_served();
  stage_.kill_broker();
  ++faults_[late ? "kill after recovery, of weir serve" : "kill in recovery, of weir serve"];
}

void Nemesis::storm(std::size_t power_cuts, std::size_t kills) {
  while (power_cuts + kills > 0) {
    const bool killing = below(power_cuts + kills) < kills;
    --(killing ? kills : power_cuts);
    const std::size_t roll = below(100);
    if (killing && roll < 12) {
      kill_in_recovery();
    } else if (killing) {
      kill();
    } else if (roll < 12) {
      cut_power_in_recovery();
    } else if (roll < 16) {
      cut_power_during(static_cast<DiskWork>(1 + below(3)));
    } else {
      cut_power();
    }
  }
}

}  // namespace weir::crash
