#include "client/src/transactions.h"

#include <algorithm>
#include <utility>

#include "client/src/errors.h"

namespace weir::detail {

Transactions::Transactions(std::string producer_id, Duration timeout)
    : producer_id_(std::move(producer_id)), timeout_(timeout) {}

void Transactions::add(Transaction transaction) {
  transaction.sequence = next_sequence_;
  next_sequence_ += transaction.parts.numbers();
  bytes_ += transaction.parts.encoded.size();
  line_.push_back(std::move(transaction));
}

bool Transactions::offer(Time now) {
  if (offered_ == line_.size() || ignored_ != 0 || !throttle_.allows_more(offered_, now)) {
    return false;
  }
  const Transaction& next = line_[offered_];
  if (offered_ != 0 && next.sequence + next.parts.numbers() > line_.front().sequence + max_count) {
    return false;
  }
  ++offered_;
  unsent_bytes_ += next.parts.encoded.size();
  return true;
}

Numbering Transactions::numbering(Time now) const {
  const Transaction& first = next_to_send();
  return {producer_id_, first.sequence, line_.front().sequence,
          first.sequence < in_doubt_below_ ? std::optional(now - first.first_sent) : std::nullopt};
}

void Transactions::mark_sent(Time now) {
  Transaction& sent = line_[sent_++];
  unsent_bytes_ -= sent.parts.encoded.size();
  if (sent.sequence >= in_doubt_below_) {
    sent.first_sent = now;
    in_doubt_below_ = sent.sequence + sent.parts.numbers();
  }
}

std::optional<Transaction> Transactions::answer(const Error* refusal, Time now) {
  if (ignored_ == 0 && (refusal == nullptr || !refusal->retryable())) {
    if (refusal == nullptr) {
      reprieve_ = now + timeout_;
    }
    throttle_.answered();
    obstacle_.reset();
    --offered_;
    --sent_;
    Transaction answered = take_oldest();
    answered.ack.resent = false;
    return answered;
  }
  if (ignored_ == 0) {
    throttle_.refused(offered_, now);
    obstacle_ = *refusal;
  }
  if (++ignored_ == offered_) {
    rewind();
    if (proves_not_stored(*obstacle_)) {
      in_doubt_below_ = 0;
    }
  }
  return std::nullopt;
}

void Transactions::rewind() {
  offered_ = sent_ = ignored_ = unsent_bytes_ = 0;
}

Transaction Transactions::take_oldest() {
  Transaction oldest = std::move(line_.front());
  line_.pop_front();
  bytes_ -= oldest.parts.encoded.size();
  oldest.ack.resent = oldest.sequence < in_doubt_below_;
  if (line_.empty()) {
    obstacle_.reset();
  }
  return oldest;
}

Time Transactions::give_up_at() const {
  if (!obstacle_ || offered_ != 0 || line_.front().sequence < in_doubt_below_) {
    return never;
  }
  return std::min(std::max(line_.front().made_at + timeout_, reprieve_), latest_);
}

Time Transactions::next_due() const {
  return line_.empty() || offered_ != 0 ? never : std::min(throttle_.resume_at(), give_up_at());
}

}  // namespace weir::detail
