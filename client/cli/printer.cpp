#include "client/cli/printer.h"

#include <algorithm>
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
    const auto append = [&](std::size_t index) {
      append_message(block_, leases[index].delivery(), json_);
    };
    const Outcome done = ack();
    for (std::size_t acked = 0; acked < leases.size() && !given_up_;) {
      for (const std::size_t printed = print_block(acked, leases.size(), append); acked < printed;
           ++acked) {
        leases[acked].settle(done);
      }
    }
    const std::size_t count = leases.size();
    leases.clear();
    intake_.finish(count);
  }
}

Handled Printer::print_batch(const Portion& batch) {
  const auto append = [&](std::size_t index) {
    if (json_) {
      append_line(block_, format_in_batch(batch, index));
    } else {
      append_line(block_, batch.messages[index].body());
    }
  };
  std::size_t printed = 0;
  while (printed < batch.messages.size() && !given_up_) {
    printed = print_block(printed, batch.messages.size(), append);
  }
  return {printed, ack()};
}

template <typename Append>
std::size_t Printer::print_block(std::size_t first, std::size_t end, const Append& append) {
  const std::size_t block_bytes = output_block_bytes();
  block_.clear();
  line_ends_.clear();
  for (std::size_t index = first; index < end; ++index) {
    append(index);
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
  return first + (std::ranges::upper_bound(line_ends_, written.bytes) - line_ends_.begin());
}

}  // namespace weir::cli
