#include "broker/core/transactions.h"

#include <algorithm>
#include <utility>

namespace weir::core {

Result<Published> Transactions::transact(const Transact& command) {
  const auto results = begin(command.producer).and_then([&] {
    return run({command.acks, command.publications, command.writes});
  });
  end();
  return results.map([](const Results& all) {
    Published published{.revision = all.revision};
    for (const Accepted& accepted : all.published) {
      published.add(accepted);
    }
    return published;
  });
}

Result<> Transactions::begin(const std::optional<v1::Producer>& producer) {
  // No destination has an empty name.
  producer_ = producer ? producers_.use("", *producer, true) : nullptr;
  sequence_ = producer ? producer->sequence() : 0;
  if (!producer_ && producer_.error().reason() == v1::INVALID_REQUEST) {
    return pass_on(producer_);
  }
  return {};
}

void Transactions::end() {
  const bool stored = intake_.seal();
  entries_.seal();
  if ((std::exchange(stored_, false) || stored) && producer_ && *producer_ != nullptr) {
    producers_.change(**producer_);
  }
}

Result<Transactions::Results> Transactions::run(const Parts& parts, const Result<>& faulty) {
  if (!producer_) {
    return pass_on(producer_);
  }
  Producer* producer = *producer_;
  const std::size_t messages = parts.publications.size();
  const std::uint64_t count = std::max<std::uint64_t>(1, messages + (parts.writes.empty() ? 0 : 1));
  const std::uint64_t first = std::exchange(sequence_, sequence_ + count);
  results_.clear();
  Result<> outcome;
  if (producer != nullptr && first > producer->next()) {
    outcome = out_of_sequence(producer->next());
  } else if (producer != nullptr && first < producer->next()) {
    outcome = repeat(first, count);
    // Refusals are not stored, and a program may well test for this one.
    if (!outcome && outcome.error().reason() == v1::REFUSED_EARLIER) {
      if (const auto again = entries_.rehearse(parts.writes, true);
          !again && again.error().reason() == v1::CONDITION_FAILED) {
        outcome = pass_on(again);
      }
    }
  } else {
    outcome = faulty.and_then([&] { return apply(parts); });
    if (producer != nullptr && outcome) {
      results_.resize(count);
      for (const Accepted& accepted : results_) {
        producer->accept_next(accepted);
      }
    } else if (producer != nullptr && !outcome.error().retryable()) {
      producer->refuse_next(count);
    }
  }
  return outcome.map([&] {
    return Results{std::span(results_).first(messages),
                   parts.writes.empty() ? 0 : results_.back().id.number};
  });
}

Result<> Transactions::repeat(std::uint64_t first, std::uint64_t count) {
  const Producer& producer = **producer_;
  if (first + count > producer.next()) {
    return refuse(v1::INVALID_REQUEST,
                  "the transaction's numbers overlap those of an earlier, different one; take one "
                  "number for each message, and one for its writes");
  }
  for (std::uint64_t sequence = first; sequence < first + count; ++sequence) {
    const Result<Accepted> earlier = producer.answer_to(sequence);
    if (!earlier) {
      return pass_on(earlier);
    }
    results_.push_back(*earlier);
  }
  return {};
}

Result<bool> Transactions::rehearse(const Parts& parts) {
  Result<bool> writes = entries_.rehearse(parts.writes, !leaving_.empty());
  // A lasting refusal goes first, or the caller would wait for room in vain.
  if (!writes && !writes.error().retryable()) {
    return writes;
  }
  return intake_.rehearse(parts.publications, leaving_).and_then([&](bool publishes) {
    return writes.map([publishes](bool written) { return publishes || written; });
  });
}

Result<> Transactions::apply(const Parts& parts) {
  const Result<bool> stores = check_acks(parts.acks).and_then([&] { return rehearse(parts); });
  if (!stores) {
    return pass_on(stores);
  }
  // Now, so that no transient part of it shows before the commit.
  if (*stores) {
    context_.journal.touch();
    stored_ = true;
  }
  for (std::size_t i = 0; i < receipts_.size(); ++i) {
    Queue& queue = *leaving_[i].queue;
    stored_ = stored_ || queue.persistent();
    ensure(queue.settle(receipts_[i], {.action = v1::ACK}, nullptr));
  }
  const std::uint64_t revision = parts.writes.empty() ? 0 : entries_.write(parts.writes);
  for (const Publication& publication : parts.publications) {
    results_.push_back(intake_.take_rehearsed(publication, replier_));
  }
  if (revision != 0) {
    results_.push_back({{0, revision}});
  }
  return {};
}

Result<> Transactions::check_acks(std::span<const std::string_view> acks) {
  receipts_.clear();
  leaving_.clear();
  acked_.clear();
  replier_ = {};
  for (const std::string_view bytes : acks) {
    const std::optional<Receipt> receipt = parse_receipt(bytes);
    if (!receipt) {
      return not_a_receipt();
    }
    Queue* queue = catalog_.find_queue(receipt->queue);
    const std::optional<Located> message = queue != nullptr ? queue->find(*receipt) : std::nullopt;
    if (!message) {
      return lease_lost();
    }
    receipts_.push_back(*receipt);
    leaving_.push_back({queue, message->entry.size});
    acked_.push_back(&message->entry);
    if (message->entry.history && message->entry.history->request()) {
      replier_ = queue->name();
    }
  }
  std::ranges::sort(acked_);
  if (std::ranges::adjacent_find(acked_) != acked_.end()) {
    return refuse(v1::INVALID_REQUEST, "the transaction acks one message twice; ack it once");
  }
  return {};
}

}  // namespace weir::core
