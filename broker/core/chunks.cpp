#include "broker/core/chunks.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

using storage::Table;

namespace {

[[noreturn]] void throw_undercounted(ChunkId id) {
  keys::throw_damage(keys::holders(id), "counts fewer references than name its chunk");
}

}  // namespace

void Chunks::Unpin::operator()(Known* known) const {
  if (--known->pins_ == 0) {
    chunks->uncache(*known);
    chunks->known_.erase(ChunkId(known->id));
  }
}

Chunks::Chunks(Journal& journal, const Budgets& budgets, std::uint64_t epoch)
    : journal_(journal), budgets_(budgets), next_id_{epoch, 0} {}

Chunks::Pin Chunks::store(ChunkPtr payload, std::size_t entry_bytes) {
  Pin known = pin(std::exchange(next_id_, next_id_ + 1));
  known->holders = 0;
  known->bytes = static_cast<std::uint32_t>(payload->record().size());
  known->on_disk_ = false;
  known->created_ = journal_.open();
  change(*known, payload->memory() + entry_bytes);
  cache(*known, std::move(payload));
  return known;
}

Chunks::Pin Chunks::pin(ChunkId id) {
  Known& known = known_[id];
  known.id = id;
  ++known.pins_;
  return {&known, Unpin{this}};
}

void Chunks::add_holders(Known& known, int change_by) {
  if (known.holders == 0U && (change_by < 0 || (!known.on_disk_ && !known.payload))) {
    throw_undercounted(known.id);
  }
  known.holders = known.holders.value() + change_by;
  change(known, 0);
}

void Chunks::change(Known& known, std::size_t new_bytes) {
  const Commit commit = journal_.touch();
  if (std::exchange(known.written_, commit) != commit) {
    changes_.push_back({commit, pin(known.id), new_bytes});
    unwritten_bytes_ += new_bytes;
    uncommitted_bytes_ += new_bytes;
  }
}

ChunkPtr Chunks::cached(ChunkId id) const {
  const auto found = known_.find(id);
  return found == known_.end() ? nullptr : found->second.payload;
}

void Chunks::load(const std::vector<Known*>& wanted, bool with_payloads, QueueId queue) {
  storage::Read read;
  ForChunks purpose{.with_payloads = with_payloads};
  for (Known* known : wanted) {
    if (known->holders && (known->payload || !with_payloads)) {
      continue;
    }
    if (known->holders == 0U) {
      throw_undercounted(known->id);
    }
    if (known->waiting_.empty()) {
      // The read has a pin of its own, which `loaded` takes back.
      ++known->pins_;
      purpose.chunks.push_back(known->id);
      read.keys.push_back({Table::records, keys::holders(known->id)});
      if (with_payloads) {
        read.keys.push_back({Table::payloads, keys::chunk(known->id)});
      }
    }
    if (std::ranges::find(known->waiting_, queue) == known->waiting_.end()) {
      known->waiting_.push_back(queue);
    }
  }
  if (!read.keys.empty()) {
    journal_.read(std::move(read), std::move(purpose));
  }
}

std::vector<QueueId> Chunks::loaded(const ForChunks& purpose, storage::ReadResult result) {
  std::vector<QueueId> waited;
  auto value = result.values.begin();
  for (const ChunkId id : purpose.chunks) {
    const Pin known(&known_.at(id), Unpin{this});
    const auto take = [&](const std::string& key) {
      std::optional<std::string>& found = *value++;
      // Its last reference may have gone while the read was in flight.
      if (!found && known->holders != 0U) {
        keys::throw_damage(key, "is missing");
      }
      return std::move(found);
    };
    if (const auto holders = take(keys::holders(id)); !known->holders) {
      const auto saved = keys::parse<stored::Holders>(keys::holders(id), *holders);
      known->holders = saved.references();
      known->bytes = saved.bytes();
    }
    if (purpose.with_payloads) {
      if (auto payload = take(keys::chunk(id)); payload && !known->payload) {
        cache(*known, Chunk::parse(id, std::move(*payload)));
      }
    }
    waited.insert(waited.end(), known->waiting_.begin(), known->waiting_.end());
    known->waiting_.clear();
  }
  return waited;
}

std::size_t Chunks::write_changes(storage::Batch& batch) {
  std::size_t erased_bytes = 0;
  unwritten_bytes_ = 0;
  const auto open = std::ranges::lower_bound(changes_, journal_.open(), {}, &Change::commit);
  std::sort(open, changes_.end(),
            [](const Change& a, const Change& b) { return a.chunk->id < b.chunk->id; });
  for (const Change& change : std::ranges::subrange(open, changes_.end())) {
    Known& known = *change.chunk;
    const bool held = known.holders != 0U;
    if (held && !known.on_disk_) {
      batch.put(Table::payloads, keys::chunk(known.id),
                storage::Value(known.payload, &known.payload->record()));
    }
    if (held) {
      stored::Holders holders;
      holders.set_references(*known.holders);
      holders.set_bytes(known.bytes);
      batch.put(keys::holders(known.id), holders.SerializeAsString());
    } else if (known.on_disk_) {
      batch.erase(Table::payloads, keys::chunk(known.id));
      batch.erase(keys::holders(known.id));
      erased_bytes += known.bytes;
    }
    known.on_disk_ = held;
  }
  return erased_bytes;
}

void Chunks::tidy() {
  while (!changes_.empty() && changes_.front().commit <= journal_.durable()) {
    uncommitted_bytes_ -= changes_.front().bytes;
    changes_.pop_front();
  }
  for (auto next = cache_.begin();
       next != cache_.end() && cache_bytes_ > budgets_.cache_bytes + uncommitted_bytes_;) {
    if (Known& known = **next++; known.created_ <= journal_.durable()) {
      uncache(known);
    }
  }
}

void Chunks::cache(Known& known, ChunkPtr payload) {
  cache_bytes_ += payload->memory();
  known.payload = std::move(payload);
  known.cached_ = cache_.insert(cache_.end(), &known);
}

void Chunks::uncache(Known& known) {
  if (known.payload) {
    cache_bytes_ -= known.payload->memory();
    cache_.erase(known.cached_);
    known.payload.reset();
  }
}

}  // namespace weir::core
