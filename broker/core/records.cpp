#include "broker/core/records.h"

#include <algorithm>
#include <ranges>

namespace weir::core {

std::size_t Records::memory_of(const std::string& key, const storage::Value& value) {
  constexpr std::size_t bookkeeping_bytes = 128;
  return sizeof(Node) + bookkeeping_bytes + key.size() + (value ? value->size() : 0);
}

void Records::Unpin::operator()(Node* node) const {
  if (--node->second.pins == 0) {
    records->known_.erase(records->known_.find(node->first));
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the check does not see Abseil move it.
Records::Pin Records::pin(std::string key) {
  return pin(*known_.try_emplace(std::move(key)).first);
}

Records::Pin Records::pin(Node& node) {
  ++node.second.pins;
  return {&node, Unpin{this}};
}

void Records::load(std::span<const Pin> wanted) {
  // Or one read would hold up many commands, and bring in their values all at once.
  constexpr std::size_t enough = 64;
  for (const Pin& node : wanted) {
    if (!node->second.loaded && node->second.lookup == 0) {
      node->second.lookup = next_lookup_;
      wanted_.push_back(pin(*node));
    }
  }
  if (wanted_.size() >= enough) {
    start_lookup();
  }
}

void Records::start_lookup() {
  storage::Read read;
  read.keys.reserve(wanted_.size());
  for (const Pin& node : wanted_) {
    read.keys.push_back({storage::Table::records, node->first});
  }
  context_.journal.read(std::move(read), ForRecords{next_lookup_});
  lookups_.emplace(next_lookup_++, std::exchange(wanted_, {}));
}

void Records::loaded(const ForRecords& purpose, storage::ReadResult result) {
  const std::vector<Pin> reading = std::move(lookups_.extract(purpose.lookup).mapped());
  auto value = result.values.begin();
  for (const Pin& node : reading) {
    if (std::optional<std::string>& found = *value++;
        !std::exchange(node->second.loaded, true) && found) {
      node->second.value = std::make_shared<const std::string>(std::move(*found));
    }
  }
}

Records::Node* Records::find(const std::string& key) {
  const auto found = known_.find(key);
  if (found == known_.end()) {
    return nullptr;
  }
  context_.journal.depend_on(found->second.written);
  return &*found;
}

void Records::write(Node& node, storage::Value value) {
  auto& [key, known] = node;
  const std::size_t bytes = memory_of(key, value);
  cache_bytes_ += known.cached ? bytes - memory_of(key, known.value) : 0;
  known.value = std::move(value);
  known.loaded = true;
  known.written = context_.journal.touch();
  recent_.push_back({known.written, pin(node), bytes});
  uncommitted_bytes_ += bytes;
}

void Records::cache(Node& node) {
  if (!std::exchange(node.second.cached, true)) {
    cache_bytes_ += memory_of(node.first, node.second.value);
    cache_.push_back(pin(node));
  }
}

void Records::write_changes(storage::Batch& batch) {
  const auto open = std::ranges::lower_bound(recent_, context_.journal.open(), {}, &Recent::commit);
  std::sort(open, recent_.end(),
            [](const Recent& a, const Recent& b) { return a.node->first < b.node->first; });
  const Node* last = nullptr;
  for (const Recent& recent : std::ranges::subrange(open, recent_.end())) {
    if (std::exchange(last, recent.node.get()) != recent.node.get()) {
      batch.put(storage::Table::records, last->first, last->second.value);
    }
  }
}

void Records::tidy() {
  if (!wanted_.empty()) {
    start_lookup();
  }
  for (; !recent_.empty() && recent_.front().commit <= context_.journal.readable();
       recent_.pop_front()) {
    uncommitted_bytes_ -= recent_.front().bytes;
  }
  for (; cache_bytes_ > context_.budgets.cache_bytes / 2; cache_.pop_front()) {
    auto& [key, known] = *cache_.front();
    cache_bytes_ -= memory_of(key, known.value);
    known.cached = false;
  }
}

}  // namespace weir::core
