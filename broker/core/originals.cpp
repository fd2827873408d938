#include "broker/core/originals.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include "broker/core/keys.h"

namespace weir::core {
namespace {

/// Keeps sweeps apart when windows are short.
constexpr std::chrono::seconds sweep_slack{10};

std::size_t memory_of(const std::string& key) {
  constexpr std::size_t bookkeeping_bytes = 64;
  return sizeof(Originals::Node) + bookkeeping_bytes + key.capacity();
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

void Originals::Unpin::operator()(Node* node) const {
  if (--node->second.pins == 0) {
    originals->known_.erase(originals->known_.find(node->first));
  }
}

void Originals::restore(const storage::Record& record) {
  summary_ = keys::parse<stored::Originals>(record.key, record.value);
}

void Originals::write_changes(storage::Batch& batch) {
  const auto open = std::ranges::lower_bound(recent_, context_.journal.open(), {}, &Recent::first);
  std::sort(open, recent_.end(),
            [](const Recent& a, const Recent& b) { return a.second->first < b.second->first; });
  stored::Original saved;
  for (const auto& [commit, node] : std::ranges::subrange(open, recent_.end())) {
    const auto& [key, known] = *node;
    saved.set_epoch(known.id.epoch);
    saved.set_number(known.id.number);
    saved.set_expires(known.expires.time_since_epoch().count());
    batch.put(key, saved.SerializeAsString());
  }
  if (!std::exchange(summary_changed_, false)) {
    return;
  }
  if (summary_.count() == 0) {
    batch.erase(keys::originals());
  } else {
    batch.put(keys::originals(), summary_.SerializeAsString());
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the check does not see Abseil move it.
Originals::Pin Originals::pin(std::string key) {
  return pin(*known_.try_emplace(std::move(key)).first);
}

Originals::Pin Originals::pin(Node& node) {
  ++node.second.pins;
  return {&node, Unpin{this}};
}

void Originals::load(std::span<const Pin> wanted) {
  storage::Read read;
  std::vector<Pin> reading;
  for (const Pin& node : wanted) {
    if (!node->second.loaded && node->second.lookup == 0) {
      node->second.lookup = last_lookup_ + 1;
      read.keys.push_back({storage::Table::records, node->first});
      reading.push_back(pin(*node));
    }
  }
  if (!reading.empty()) {
    lookups_.emplace(++last_lookup_, std::move(reading));
    context_.journal.read(std::move(read), ForOriginals{last_lookup_});
  }
}

void Originals::loaded(const ForOriginals& purpose, const storage::ReadResult& result) {
  const std::vector<Pin> reading = std::move(lookups_.extract(purpose.lookup).mapped());
  auto value = result.values.begin();
  for (const Pin& node : reading) {
    auto& [key, known] = *node;
    if (const std::optional<std::string>& found = *value++;
        !std::exchange(known.loaded, true) && found) {
      const auto saved = keys::parse<stored::Original>(key, *found);
      known.id = {saved.epoch(), saved.number()};
      known.expires = time_at(saved.expires());
    }
  }
}

std::optional<MessageId> Originals::find(const std::string& key) {
  const auto found = known_.find(key);
  if (found == known_.end() || found->second.expires <= context_.now.time) {
    return std::nullopt;
  }
  context_.journal.depend_on(found->second.written);
  return found->second.id;
}

void Originals::record(std::string key, MessageId id, const DedupRule& rule) {
  Pin node = pin(std::move(key));
  Known& known = node->second;
  known.id = id;
  known.expires = context_.now.time + rule.window;
  known.loaded = true;
  if (!rule.persistent) {
    // Its message may wait for a commit all the same.
    known.written = context_.journal.dependency();
    context_.transient.add(memory_of(node->first));
    transient_.emplace(known.expires, std::pair(QueueId{rule.destination}, std::move(node)));
    ++recorded_[QueueId{rule.destination}];
    return;
  }
  known.written = context_.journal.touch();
  count_in(summary_, known.expires, false);
  summary_changed_ = true;
  if (sweep_) {
    count_in(sweep_->left, known.expires, false);
  }
  recent_.emplace_back(known.written, std::move(node));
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
  while (!recent_.empty() && recent_.front().first <= context_.journal.readable()) {
    recent_.pop_front();
  }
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
    if (expires > context_.now.time || known_.contains(key)) {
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
