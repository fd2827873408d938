#include "broker/grpc/outflow.h"

#include <grpc/grpc.h>
#include "broker/runtime/logger.h"

namespace weir::rpc {
namespace {

constexpr std::chrono::milliseconds sweep_gap{50};

}  // namespace

void Outflow::Account::add(const Encoded& frame) {
  Item item{frame.size(), frame.bytes.capacity(), {}};
  for (const Encoded::Loan& loan : frame.loans) {
    if (item.chunks.empty() || item.chunks.back() != loan.chunk) {
      item.chunks.push_back(loan.chunk);
    }
  }
  const std::lock_guard lock(outflow_.mutex_);
  if (closed_) {
    return;
  }
  std::size_t added = item.own_bytes;
  for (const core::ChunkPtr& chunk : item.chunks) {
    added += ++outflow_.borrowers_[chunk.get()] == 1 ? chunk->memory() : 0;
  }
  if (items_.empty()) {
    place_ = outflow_.owing_.insert(outflow_.owing_.end(), this);
  }
  bytes_ += item.frame_bytes;
  items_.push_back(std::move(item));
  const std::size_t before = outflow_.bytes_.fetch_add(added);
  if (before <= sweep_above_bytes && before + added > sweep_above_bytes) {
    outflow_.wake_();
  }
}

void Outflow::Account::sent(std::size_t frames) {
  const std::lock_guard lock(outflow_.mutex_);
  release(frames);
}

void Outflow::Account::close() {
  const std::lock_guard lock(outflow_.mutex_);
  closed_ = true;
  release(items_.size());
}

void Outflow::Account::release(std::size_t frames) {
  if (items_.empty()) {
    return;
  }
  for (; frames != 0; --frames, items_.pop_front()) {
    const Item& item = items_.front();
    std::size_t freed = item.own_bytes;
    for (const core::ChunkPtr& chunk : item.chunks) {
      if (const auto found = outflow_.borrowers_.find(chunk.get()); --found->second == 0) {
        outflow_.borrowers_.erase(found);
        freed += chunk->memory();
      }
    }
    outflow_.bytes_ -= freed;
    bytes_ -= item.frame_bytes;
  }
  sweeps_ = 0;
  if (items_.empty()) {
    outflow_.owing_.erase(place_);
  } else {
    outflow_.owing_.splice(outflow_.owing_.end(), outflow_.owing_, place_);
  }
}

core::Duration Outflow::sweep() {
  if (bytes_ <= sweep_above_bytes) {
    return core::Duration::max();
  }
  const auto now = std::chrono::steady_clock::now();
  if (sweep_at_ <= now) {
    sweep_at_ = now + sweep_gap;
    end_stalled();
  }
  return std::chrono::ceil<core::Duration>(sweep_at_ - now);
}

void Outflow::end_stalled() {
  // Counted in sweeps, so that time for which the broker itself was held up blames no client.
  constexpr std::size_t patient_sweeps = std::chrono::seconds(2) / sweep_gap;
  constexpr std::size_t hasty_sweeps = patient_sweeps / 10;
  // gRPC tells nothing of a frame until all of it has left, so a large one gets longer.
  constexpr std::size_t stride_bytes = 16 * wire::mib;

  std::size_t ended = 0;
  const std::lock_guard lock(mutex_);
  for (auto next = owing_.begin(); next != owing_.end();) {
    Account& account = **next++;
    const std::size_t allowed = (bytes_ > 2 * budget_bytes ? hasty_sweeps : patient_sweeps) *
                                (1 + (account.items_.front().frame_bytes / stride_bytes));
    if (++account.sweeps_ > allowed && bytes_ > sweep_above_bytes) {
      account.swept_ = true;
      // An ordinary status would wait behind the frames. The code says that requests which were
      // not answered may have counted.
      grpc_call_cancel_with_status(account.context_.c_call(), GRPC_STATUS_UNAVAILABLE,
                                   "the broker is short of memory and this call's responses were "
                                   "not being read; read them sooner, or lower the prefetch",
                                   nullptr);
      account.closed_ = true;
      account.release(account.items_.size());
      ++ended;
    }
  }
  if (ended != 0) {
    runtime::logger().warn("ended {} calls whose clients were not reading, to free memory", ended);
  }
}

}  // namespace weir::rpc
