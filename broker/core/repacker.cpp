#include "broker/core/repacker.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace weir::core {

Repacker::Repacker(Context& context, Catalog& catalog) : context_(context), catalog_(catalog) {}

bool Repacker::is_sparse(std::uint64_t chunk_bytes, std::uint64_t message_bytes,
                         std::uint64_t references) const {
  return chunk_bytes > (4 * message_bytes) + (references * context_.budgets.chunk_slack_bytes);
}

bool Repacker::is_sparse(const Backlog& backlog) const {
  // Its consumers are in the middle of a chunk or two at any time.
  return is_sparse(backlog.chunk_bytes(), backlog.bytes() + (context_.budgets.chunk_bytes / 2),
                   backlog.references());
}

Time Repacker::find_queues() {
  // Keeps scans that find nothing, because others share the chunks, to a small part of the time.
  constexpr std::chrono::microseconds pause_per_reference{200};
  const Time now = context_.now.time;
  if (suspects_ && look_at_ == never && looked_in_ != context_.journal.open()) {
    look_at_ = now + context_.budgets.repack_pause +
               pause_per_reference * static_cast<std::int64_t>(references_passed_);
  }
  if (look_at_ > now) {
    return look_at_;
  }
  look_at_ = never;
  looked_in_ = context_.journal.open();
  references_passed_ = 0;
  for (const auto& [name, queue] : catalog_.queues()) {
    if (is_sparse(queue.backlog())) {
      queues_.push_back(queue.id());
    }
  }
  suspects_ = !queues_.empty();
  return suspects_ ? now : never;
}

Time Repacker::step() {
  if (queues_.empty()) {
    return find_queues();
  }
  const Queue* queue = catalog_.find_queue(queues_.back());
  if (queue == nullptr) {
    forget(queues_.back());
    return context_.now.time;
  }
  Backlog& backlog = queue->backlog();
  if (!scan_) {
    scan_.emplace(context_, backlog, --scan_number_, Filter(), backlog.next_serial(),
                  Scan::Needs{.holders = true});
  }
  if (written_ <= context_.journal.durable()) {
    unwritten_bytes_ = 0;
  }
  context_.journal.start_command();
  const Reference* seen = nullptr;
  const Scan::Progress progress = scan_->step([&](Located message) {
    return std::exchange(seen, &message.reference) == &message.reference
               ? Scan::Verdict::go_on
               : visit(backlog, message.reference);
  });
  if (progress == Scan::Progress::over) {
    forget(backlog.id());
  }
  return progress == Scan::Progress::waiting ? never : context_.now.time;
}

Scan::Verdict Repacker::visit(Backlog& backlog, Reference& reference) {
  // Every holder may take a copy, and together they must still save most of the chunk.
  if (!is_sparse(reference.stored->bytes, reference.live_bytes * reference.stored->holders.value(),
                 1)) {
    ++references_passed_;
    return Scan::Verdict::go_on;
  }
  if (unwritten_bytes_ > context_.budgets.read_ahead_bytes) {
    return Scan::Verdict::not_now;
  }
  const ChunkPtr whole = reference.chunk();
  if (!whole) {
    context_.chunks.load({reference.stored.get()}, true, backlog.id());
    return Scan::Verdict::not_now;
  }
  std::vector<std::string_view> messages;
  for (const Entry& entry : reference.entries) {
    if (entry.state != Entry::State::gone) {
      messages.resize(std::max<std::size_t>(messages.size(), entry.slot + 1));
      messages[entry.slot] = whole->message(entry.slot);
    }
  }
  // A message's size leaves out its framing, so only the copy shows what is saved.
  ChunkPtr copy = Chunk::make(whole->id(0), whole->published(), messages);
  if (2 * copy->record().size() < whole->record().size()) {
    unwritten_bytes_ += copy->record().size();
    backlog.swap_chunk(reference, context_.chunks.store(std::move(copy)));
    written_ = context_.journal.open();
  }
  return Scan::Verdict::go_on;
}

void Repacker::take_page(const ForScan& purpose, const storage::ReadResult& page) {
  if (scan_ && purpose.scan == scan_number_) {
    scan_->take_page(page);
  }
}

void Repacker::forget(QueueId queue) {
  if (!queues_.empty() && queues_.back() == queue) {
    scan_.reset();
    queues_.pop_back();
  }
}

}  // namespace weir::core
