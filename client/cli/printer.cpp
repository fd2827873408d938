#include "client/cli/printer.h"

#include <utility>

#include "client/cli/output.h"
#include "client/cli/render.h"

namespace weir::cli {

Printer::Printer(Intake& intake, bool json)
    : intake_(intake), json_(json), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Printer::add(Lease lease) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::move(lease));
  if (waiting_.size() == 1) {
    lock.unlock();
    added_.notify_one();
  }
}

void Printer::run(const std::stop_token& stop) {
  std::vector<Lease> leases;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (!added_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
        return;
      }
      leases.swap(waiting_);
    }
    for (std::span<Lease> rest = leases; !rest.empty() && !given_up_;) {
      rest = rest.subspan(print_block(rest));
    }
    const std::size_t count = leases.size();
    leases.clear();
    intake_.finish(count);
  }
}

std::size_t Printer::print_block(std::span<Lease> leases) {
  const std::size_t block_bytes = output_block_bytes();
  block_.clear();
  line_ends_.clear();
  for (const Lease& lease : leases) {
    append_message(block_, lease.delivery(), json_);
    if (block_.size() > block_bytes && !line_ends_.empty()) {
      block_.resize(line_ends_.back());
      break;
    }
    line_ends_.push_back(block_.size());
    if (block_.size() >= block_bytes) {
      break;
    }
  }

  const Written written = write_output(block_, hurried_);
  if (written.bytes < block_.size()) {
    given_up_ = true;
    intake_.stop(written.result);
  }
  const Outcome done = ack();
  std::size_t acked = 0;
  while (acked < line_ends_.size() && line_ends_[acked] <= written.bytes) {
    leases[acked++].settle(done);
  }
  return acked;
}

}  // namespace weir::cli
