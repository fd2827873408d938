#include "client/src/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "client/src/errors.h"
#include "client/src/producer.h"
#include "proto/wire/limits.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

/// Small enough for the allocator to reuse, rather than map afresh each time.
constexpr std::size_t full_block_bytes = 64 * wire::kib;

/// Fetches the place of the message after next. Otherwise each `send` ends by waiting for its copy
/// to reach cold memory.
void warm_up(const std::string& block, std::size_t message_bytes) {
  constexpr std::size_t cache_line_bytes = 64;
  const std::size_t from = block.size() + message_bytes;
  const std::size_t to = std::min(from + std::min(message_bytes, 2 * wire::kib), block.capacity());
  for (std::size_t at = from; at < to; at += cache_line_bytes) {
    __builtin_prefetch(block.data() + at, 1);
  }
}

}  // namespace

Pipeline::Pipeline(std::string address, std::string producer_id, Duration timeout,
                   std::size_t frame_messages)
    : address_(std::move(address)),
      producer_id_(std::move(producer_id)),
      timeout_(timeout),
      frame_messages_(std::clamp<std::size_t>(frame_messages, 1, wire::max_frame_items)) {}

void Pipeline::add(const Encoding& message, Time now) {
  const std::size_t size = message.size();
  std::string& block = block_with_room(size);
  const std::size_t offset = block.size();
  message.append_to(block, v1::PublishBatchRequest::kMessagesFieldNumber);
  entries_.push_back({{block.data() + offset, size}, added_bytes_, now + timeout_, {}});
  added_bytes_ += size;
  last_block_bytes_ = block.size();
  warm_up(block, size);
}

std::string& Pipeline::block_with_room(std::size_t bytes) {
  if (blocks_.empty() || blocks_.back().bytes->capacity() - blocks_.back().bytes->size() < bytes) {
    // Sized by recent traffic, so that a lone message does not pay for a whole frame.
    const std::size_t likely = std::min(2 * (last_block_bytes_ + bytes), full_block_bytes);
    blocks_.push_back({end(), std::make_shared<std::string>()});
    blocks_.back().bytes->reserve(std::max(bytes, likely));
  }
  return *blocks_.back().bytes;
}

void Pipeline::add_failure(Error error) {
  Verdict verdict{{}, std::make_shared<const Error>(std::move(error))};
  if (empty()) {
    verdicts_.push_back(std::move(verdict));
  } else {
    failures_.emplace_back(end(), std::move(verdict));
  }
}

bool Pipeline::has_frame(Time now) const {
  const std::uint64_t unsent = end() - next_to_send_;
  if (unsent == 0 || rewinding_ || !throttle_.allows_more(next_to_send_ - oldest_, now)) {
    return false;
  }
  if (flights_.empty() || unsent >= frame_messages_ ||
      bytes_from(next_to_send_) >= full_frame_bytes) {
    return true;
  }
  // Each confirm makes room for as many as its frame had, so a frame's size lasts. Small frames
  // must therefore not shrink, and large ones must fill up.
  const std::size_t last = flights_.back().count;
  return flights_.size() < max_unanswered_frames && unsent >= last && 4 * last < frame_messages_;
}

Frame Pipeline::take_frame(Time now) {
  Frame frame{frame_head(now)};
  const Sequence most =
      std::min({end(), next_to_send_ + frame_messages_, oldest_ + throttle_.allowance()});
  auto next_block = std::ranges::upper_bound(blocks_, next_to_send_, {}, &Block::first);
  std::size_t bytes = 0;
  Sequence limit = next_to_send_;
  for (; limit < most && bytes < full_frame_bytes; ++limit) {
    const std::string_view encoded = entries_[limit - oldest_].encoded;
    if (bytes != 0 && encoded.size() > full_frame_bytes) {
      break;
    }
    const bool new_block = next_block != blocks_.end() && next_block->first == limit;
    next_block += new_block ? 1 : 0;
    if (new_block || frame.lent.empty()) {
      frame.lent.push_back({encoded.substr(0, 0), std::prev(next_block)->bytes});
    }
    std::string_view& part = frame.lent.back().view;
    part = {part.data(), part.size() + encoded.size()};
    bytes += encoded.size();
  }

  for (in_doubt_below_ = std::max(in_doubt_below_, next_to_send_); in_doubt_below_ < limit;
       ++in_doubt_below_) {
    entries_[in_doubt_below_ - oldest_].first_sent = now;
  }
  flights_.push_back({next_to_send_, limit - next_to_send_});
  next_to_send_ = limit;
  return frame;
}

std::string Pipeline::frame_head(Time now) const {
  std::string head = address_;
  Numbering numbering{producer_id_, next_to_send_, oldest_};
  if (next_to_send_ < in_doubt_below_) {
    numbering.first_sent_ago = now - entries_[next_to_send_ - oldest_].first_sent;
  }
  numbering.append_to(head, v1::PublishBatchRequest::kProducerFieldNumber);
  return head;
}

bool Pipeline::answer(std::vector<Verdict> verdicts, Time now) {
  if (flights_.empty() || flights_.front().count != verdicts.size()) {
    return false;
  }
  Sequence sequence = flights_.front().first;
  flights_.pop_front();
  verdicts_.reserve(verdicts_.size() + verdicts.size());
  for (Verdict& verdict : verdicts) {
    const bool given_up = sequence++ < oldest_;
    if (given_up || rewinding_) {
      continue;
    }
    if (verdict.error && verdict.error->retryable()) {
      hold_back(*verdict.error, now);
      continue;
    }
    if (patient_ && !verdict.error) {
      reprieve_ = now + timeout_;
    }
    resolve_oldest(std::move(verdict));
    obstacle_.reset();
    throttle_.answered();
  }
  if (rewinding_ && flights_.empty()) {
    rewinding_ = false;
    next_to_send_ = oldest_;
  }
  return true;
}

void Pipeline::hold_back(const Error& refusal, Time now) {
  if (proves_not_stored(refusal)) {
    in_doubt_below_ = orphaned_below_ = oldest_;
  }
  if (!obstacle_ || !has_reason(refusal, v1::OUT_OF_SEQUENCE)) {
    obstacle_ = refusal;
  }
  rewinding_ = true;
  refused_at_ = now;
  throttle_.refused(next_to_send_ - oldest_, now);
}

void Pipeline::broken(const Error& error) {
  flights_.clear();
  rewinding_ = false;
  next_to_send_ = oldest_;
  obstacle_ = error;
  if (may_leave_strays(error)) {
    stray_below_ = std::max(stray_below_, in_doubt_below_);
  }
  if (error.retryable()) {
    orphaned_below_ = in_doubt_below_;
    return;
  }
  in_doubt_below_ = orphaned_below_;
  expire(never);
  obstacle_.reset();
}

void Pipeline::expire(Time now) {
  if (empty() || oldest_expiry() > now) {
    return;
  }
  const auto cause = std::make_shared<const Error>(obstacle_ ? *obstacle_ : no_answer());
  const auto unknown = std::make_shared<const Error>(make_error(
      v1::OUTCOME_UNKNOWN,
      fmt::format("the message was sent and never confirmed, so it may or may not be stored: {}",
                  cause->message)));
  while (!empty() && oldest_expiry() <= now) {
    resolve_oldest({{}, oldest_ < std::max(in_doubt_below_, stray_below_) ? unknown : cause});
  }
}

void Pipeline::resolve_oldest(Verdict verdict) {
  verdicts_.push_back(std::move(verdict));
  entries_.pop_front();
  next_to_send_ = std::max(next_to_send_, ++oldest_);
  if (empty() || (blocks_.size() > 1 && blocks_[1].first == oldest_)) {
    blocks_.pop_front();
  }
  while (!failures_.empty() && failures_.front().first == oldest_) {
    verdicts_.push_back(std::move(failures_.front().second));
    failures_.pop_front();
  }
}

Time Pipeline::oldest_expiry() const {
  const Time deadline = std::max(entries_.front().deadline, reprieve_);
  const bool probing = oldest_ < std::min(next_to_send_, in_doubt_below_) &&
                       refused_at_ > deadline - last_answer_grace;
  return probing ? deadline + last_answer_grace : deadline;
}

Time Pipeline::next_due(Time now) const {
  if (empty()) {
    return never;
  }
  return std::min(oldest_expiry(), now < throttle_.resume_at() ? throttle_.resume_at() : never);
}

}  // namespace weir::detail
