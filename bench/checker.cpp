#include "bench/checker.h"

#include "bench/body.h"

namespace weir::bench {

Tally::Tally(std::size_t body_bytes, std::uint32_t producers)
    : body_bytes_(body_bytes), seen_(producers) {}

void Tally::take(std::string_view body) {
  const std::optional<Stamp> stamp = read_body(body, body_bytes_);
  if (stamp && stamp->producer < seen_.size()) {
    if (stamp->sent != Clock::time_point{}) {
      latencies_us_.push_back(Seconds(Clock::now() - stamp->sent).count() * 1e6);
    }
    std::vector<bool>& seen = seen_[stamp->producer];
    if (stamp->sequence >= seen.size()) {
      seen.resize(2 * stamp->sequence + 1);
    }
    seen[stamp->sequence] = true;
  } else {
    ++corrupted_;
  }
  taken_.store(taken_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

Checker::Checker(const Workload& workload) : queues_(workload.queues) {
  for (std::uint32_t consumer = 0; consumer < workload.consumers(); ++consumer) {
    tallies_.emplace_back(workload.body_bytes, workload.producers);
  }
}

std::uint64_t Checker::delivered() const {
  std::uint64_t total = 0;
  for (const Tally& tally : tallies_) {
    total += tally.taken_;
  }
  return total;
}

bool Checker::arrived(std::size_t queue, std::size_t producer, std::size_t sequence) const {
  for (std::size_t consumer = queue; consumer < tallies_.size(); consumer += queues_) {
    const std::vector<bool>& seen = tallies_[consumer].seen_[producer];
    if (sequence < seen.size() && seen[sequence]) {
      return true;
    }
  }
  return false;
}

Faults Checker::faults(const std::vector<std::uint64_t>& sent) const {
  Faults faults;
  std::uint64_t distinct = 0;
  for (std::size_t queue = 0; queue < queues_; ++queue) {
    for (std::size_t producer = 0; producer < sent.size(); ++producer) {
      for (std::uint64_t sequence = 0; sequence < sent[producer]; ++sequence) {
        ++(arrived(queue, producer, sequence) ? distinct : faults.lost);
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
