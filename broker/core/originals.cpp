#include "broker/core/originals.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "broker/core/keys.h"

namespace weir::core {
namespace {

/// Keeps sweeps apart when windows are short.
constexpr std::chrono::seconds sweep_slack{10};

std::size_t memory_of(const std::string& key) {
  return Records::memory_of(key, nullptr);
}

/// Only what a sweep finds, or the first record of all, may put the next sweep off.
void count_in(stored::Originals& summary, Time expires, bool found) {
  const std::int64_t time = expires.time_since_epoch().count();
  const bool first = summary.count() == 0;
  summary.set_count(summary.count() + 1);
  summary.set_first_expiry(first ? time : std::min(summary.first_expiry(), time));
  if (first || found) {
    summary.set_horizon(std::max(summary.horizon(), time));
  }
}

}  // namespace

std::string DedupRule::key(std::string_view dedup_id, std::string_view body) const {
  if (!dedup_id.empty()) {
    return keys::original(destination, false, dedup_id);
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  // `SHA256` would look the algorithm up for each message.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (EVP_Digest(body.data(), body.size(), hash.data(), nullptr, sha256, nullptr) != 1) {
    throw std::runtime_error("OpenSSL has no SHA-256");
  }
  return keys::original(destination, true, {reinterpret_cast<char*>(hash.data()), hash.size()});
}

void Originals::restore(const storage::Record& record) {
  summary_ = keys::parse<stored::Originals>(record.key, record.value);
}

void Originals::write_changes(storage::Batch& batch) {
  if (!std::exchange(summary_changed_, false)) {
    return;
  }
  if (summary_.count() == 0) {
    batch.erase(keys::originals());
  } else {
    batch.put(keys::originals(), summary_.SerializeAsString());
  }
}

std::optional<MessageId> Originals::find(const std::string& key) {
  const Records::Node* node = records_.find(key);
  if (node == nullptr || !node->second.value) {
    return std::nullopt;
  }
  const auto saved = keys::parse<stored::Original>(key, *node->second.value);
  return time_at(saved.expires()) > context_.now.time
             ? std::optional(MessageId{saved.epoch(), saved.number()})
             : std::nullopt;
}

void Originals::record(std::string key, MessageId id, const DedupRule& rule) {
  const Time expires = context_.now.time + rule.window;
  stored::Original saved;
  saved.set_epoch(id.epoch);
  saved.set_number(id.number);
  saved.set_expires(expires.time_since_epoch().count());
  Records::Pin node = records_.pin(std::move(key));
  if (!rule.persistent) {
    node->second.value = to_value(saved);
    // Its message may wait for a commit all the same.
    node->second.written = context_.journal.dependency();
    context_.transient.add(memory_of(node->first));
    transient_.emplace(expires, std::pair(QueueId{rule.destination}, std::move(node)));
    ++recorded_[QueueId{rule.destination}];
    return;
  }
  records_.write(*node, to_value(saved));
  count_in(summary_, expires, false);
  summary_changed_ = true;
  if (sweep_) {
    count_in(sweep_->left, expires, false);
  }
}

void Originals::forget(QueueId queue) {
  const auto recorded = recorded_.extract(queue);
  orphans_ += recorded.empty() ? 0 : recorded.mapped();
  // A look at every record waits until it is paid for by those that it may erase.
  constexpr std::size_t looks_per_orphan = 16;
  if (orphans_ * looks_per_orphan <= transient_.size()) {
    return;
  }
  orphans_ = 0;
  for (auto next = transient_.begin(); next != transient_.end();) {
    if (const auto& [owner, node] = next->second; recorded_.contains(owner)) {
      ++next;
    } else {
      context_.transient.remove(memory_of(node->first));
      next = transient_.erase(next);
    }
  }
}

Time Originals::next_sweep() const {
  constexpr std::uint64_t few = 100'000;
  if (summary_.count() == 0) {
    return never;
  }
  // Either way, it is paid for by the records that it erases or by those that came since the last.
  const bool doubled = summary_.count() > (2 * summary_.survivors()) + few;
  return time_at(doubled ? summary_.first_expiry() : summary_.horizon()) + sweep_slack;
}

Time Originals::tidy() {
  const Time now = context_.now.time;
  for (std::size_t count = 0; !transient_.empty() && transient_.begin()->first <= now &&
                              count < context_.budgets.step_messages;
       ++count) {
    context_.transient.remove(memory_of(transient_.begin()->second.second->first));
    transient_.erase(transient_.begin());
  }
  if (!sweep_ && next_sweep() <= now) {
    sweep_ = {.from = keys::all_originals().from};
    // It must see every record that it will not be told of.
    sweep_->written =
        context_.journal.touched() ? context_.journal.open() : context_.journal.open() - 1;
  }
  if (sweep_ && sweep_->written <= context_.journal.durable() &&
      !std::exchange(sweep_->reading, true)) {
    context_.journal.read({.range = storage::Range{sweep_->from, keys::all_originals().to,
                                                   context_.budgets.page_bytes}},
                          ForSweep{});
  }
  return std::min(sweep_ ? never : next_sweep(),
                  transient_.empty() ? never : transient_.begin()->first);
}

void Originals::swept(const storage::ReadResult& result) {
  for (const auto& [key, value] : result.page) {
    const Time expires = time_at(keys::parse<stored::Original>(key, value).expires());
    if (expires > context_.now.time || records_.find(key) != nullptr) {
      count_in(sweep_->left, std::max(expires, context_.now.time), true);
    } else {
      context_.journal.batch().erase(key);
      sweep_->written = context_.journal.open();
    }
  }
  sweep_->reading = false;
  if (result.more) {
    sweep_->from = result.page.back().key + '\0';
    return;
  }
  summary_ = std::exchange(sweep_, std::nullopt)->left;
  summary_.set_survivors(summary_.count());
  summary_changed_ = true;
  context_.journal.touch();
}

}  // namespace weir::core
