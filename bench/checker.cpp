#include "bench/checker.h"

#include "bench/body.h"

namespace weir::bench {

Tally::Tally(const Workload& workload, std::uint32_t consumer)
    : body_bytes_(workload.body_bytes),
      rota_(workload.rota()),
      turn_(consumer % rota_.queues),
      seen_(workload.producers) {}

void Tally::take(std::string_view body) {
  const std::optional<Stamp> stamp = read_body(body, body_bytes_);
  if (stamp && stamp->producer < seen_.size() && rota_.queue_of(stamp->sequence) == turn_) {
    if (stamp->sent != Clock::time_point{}) {
      latencies_us_.push_back(Seconds(Clock::now() - stamp->sent).count() * 1e6);
    }
    std::vector<bool>& seen = seen_[stamp->producer];
    const std::uint64_t rank = rota_.rank_of(stamp->sequence);
    if (rank >= seen.size()) {
      seen.resize((2 * rank) + 1);
    }
    seen[rank] = true;
  } else {
    ++corrupted_;
  }
  taken_.store(taken_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

Checker::Checker(const Workload& workload)
    : queues_(workload.queues), copies_(workload.copies()), rota_(workload.rota()) {
  for (std::uint32_t consumer = 0; consumer < workload.consumers(); ++consumer) {
    tallies_.emplace_back(workload, consumer);
  }
}

std::uint64_t Checker::delivered() const {
  std::uint64_t total = 0;
  for (const Tally& tally : tallies_) {
    total += tally.taken_;
  }
  return total;
}

bool Checker::arrived(std::size_t copy, std::size_t producer, std::size_t sequence) const {
  const std::uint64_t rank = rota_.rank_of(sequence);
  for (std::size_t consumer = copy + rota_.queue_of(sequence); consumer < tallies_.size();
       consumer += queues_) {
    const std::vector<bool>& seen = tallies_[consumer].seen_[producer];
    if (rank < seen.size() && seen[rank]) {
      return true;
    }
  }
  return false;
}

Faults Checker::faults(const std::vector<std::uint64_t>& sent) const {
  Faults faults;
  std::uint64_t distinct = 0;
  for (std::size_t copy = 0; copy < copies_; ++copy) {
    for (std::size_t producer = 0; producer < sent.size(); ++producer) {
      for (std::uint64_t sequence = 0; sequence < sent[producer]; ++sequence) {
        ++(arrived(copy, producer, sequence) ? distinct : faults.lost);
      }
    }
  }
  for (const Tally& tally : tallies_) {
    faults.corrupted += tally.corrupted_;
  }
  faults.surplus = delivered() - distinct - faults.corrupted;
  return faults;
}

std::vector<double> Checker::latencies_us() const {
  std::vector<double> all;
  for (const Tally& tally : tallies_) {
    all.insert(all.end(), tally.latencies_us_.begin(), tally.latencies_us_.end());
  }
  return all;
}

}  // namespace weir::bench
