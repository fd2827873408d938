#include "client/src/settlements.h"

#include <algorithm>
#include <utility>

#include "client/src/bytes.h"
#include "client/src/fields.h"
#include "client/src/transactions.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"
#include "proto/wire/time.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

v1::Action action_of(const Settlement& settlement) {
  if (settlement.purpose == Settlement::Purpose::extend) {
    return v1::EXTEND;
  }
  if (settlement.purpose == Settlement::Purpose::reclaim) {
    return v1::RECLAIM;
  }
  switch (settlement.action) {
    case Outcome::Action::ack:
      return v1::ACK;
    case Outcome::Action::nack:
      return v1::NACK;
    case Outcome::Action::reject:
      return v1::REJECT;
    default:
      return v1::RELEASE;
  }
}

std::string failure_fields(const Outcome& outcome) {
  v1::Settlement fields;
  if (!outcome.error.type.empty() || !outcome.error.text.empty()) {
    v1::Failure& error = *fields.mutable_error();
    error.set_type(wire::cut_text(outcome.error.type, wire::max_error_type_bytes));
    error.set_text(wire::cut_text(outcome.error.text, wire::max_error_text_bytes));
  }
  if (outcome.delay && outcome.action == Outcome::Action::nack) {
    // A nack that the broker refused would leave its message leased, with nobody to renew it.
    *fields.mutable_delay() =
        wire::to_proto(std::clamp<Duration>(*outcome.delay, {}, wire::max_nack_delay));
  }
  return fields.SerializeAsString();
}

void append(std::string& frame, const Settlement& settlement, std::string_view extras) {
  constexpr std::size_t action_bytes = 2;
  const std::string_view receipt = settlement.held->received.receipt;
  wire::start_nested(frame, v1::SubscribeRequest::kSettlementsFieldNumber,
                     v1::Settlement::kReceiptFieldNumber, receipt, action_bytes + extras.size());
  wire::Writer(frame).add_enum(v1::Settlement::kActionFieldNumber, action_of(settlement));
  frame.append(extras);
}

}  // namespace

Settlement Settlement::of(std::shared_ptr<Held> held, const Outcome& outcome) {
  Settlement settlement{std::move(held), Purpose::outcome, outcome.action};
  if (outcome.action == Outcome::Action::nack || outcome.action == Outcome::Action::reject) {
    settlement.extras = std::make_unique<Extras>();
    settlement.extras->fields = failure_fields(outcome);
    settlement.extras->error_type = wire::cut_text(outcome.error.type, wire::max_error_type_bytes);
  }
  return settlement;
}

std::future<Result<>> Settlement::await() {
  if (!extras) {
    extras = std::make_unique<Extras>();
  }
  return extras->waiter.emplace().get_future();
}

std::string Settlements::take_frame(std::optional<std::uint32_t> prefetch,
                                    Transactions& transactions, Time now) {
  constexpr std::size_t usual_bytes = 48;
  std::string frame;
  frame.reserve((std::min(unsent(), wire::max_frame_items) * usual_bytes) +
                std::min(transactions.unsent_bytes(), full_frame_bytes));
  if (prefetch) {
    wire::Writer(frame).add_uint32(v1::SubscribeRequest::kPrefetchFieldNumber, *prefetch);
  }
  std::optional<Numbering> numbering;
  std::size_t count = 0;
  std::size_t items = 0;
  const auto fits = [&](std::size_t more_items, std::size_t more_bytes) {
    items += more_items;
    return count == 0 ||
           (items <= wire::max_frame_items && frame.size() + more_bytes <= full_frame_bytes);
  };
  for (auto next = queue_.begin() + static_cast<std::ptrdiff_t>(sent_); next != queue_.end();
       ++next, ++count) {
    if (next->purpose != Settlement::Purpose::transaction) {
      if (!fits(1, 0)) {
        break;
      }
      append(frame, *next, next->extras ? next->extras->fields : std::string_view());
      continue;
    }
    const Transaction& transaction = transactions.next_to_send();
    if (!fits(1 + transaction.parts.items(), transaction.parts.encoded.size())) {
      break;
    }
    if (!numbering) {
      numbering = transactions.numbering(now);
    }
    append(frame, transaction.ack, transaction.parts.encoded);
    transactions.mark_sent(now);
  }
  if (numbering) {
    numbering->append_to(frame, v1::SubscribeRequest::kProducerFieldNumber);
  }
  sent_ += count;
  flights_.push_back({count, prefetch.has_value()});
  return frame;
}

bool Settlements::answer_frame(std::size_t count) {
  if (flights_.empty() || flights_.front().count != count) {
    return false;
  }
  flights_.pop_front();
  sent_ -= count;
  return true;
}

Settlement Settlements::take_oldest() {
  Settlement oldest = std::move(queue_.front());
  queue_.pop_front();
  return oldest;
}

void Settlements::rewind() {
  std::for_each_n(queue_.begin(), sent_, [](Settlement& settlement) { settlement.resent = true; });
  using Purpose = Settlement::Purpose;
  for (Settlement& settlement : std::exchange(queue_, {})) {
    if (settlement.purpose == Purpose::extend || settlement.purpose == Purpose::reclaim ||
        settlement.purpose == Purpose::transaction) {
      continue;
    }
    // An ack needs no lease, and a release is not worth one.
    if (settlement.action == Outcome::Action::nack ||
        settlement.action == Outcome::Action::reject) {
      add({settlement.held, Purpose::reclaim});
    }
    add(std::move(settlement));
  }
  sent_ = 0;
  flights_.clear();
}

bool Settlements::prefetch_in_flight() const {
  return std::ranges::any_of(flights_, &Flight::sets_prefetch);
}

}  // namespace weir::detail
