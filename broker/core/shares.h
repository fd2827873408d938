#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/core/admission.h"
#include "broker/core/context.h"
#include "broker/core/queue.h"

namespace weir::core {

/// What each queue gets of one chunk's messages, gathered so that it takes few references.
class Shares {
 public:
  /// `expected` is how many more like it may follow, itself included.
  Entry& add(Queue& queue, const Placement& placement, std::uint32_t size, std::uint16_t slot,
             std::size_t expected = 0);
  /// Appends them all. The chunk is stored if it must be, and is not `stored` already. Returns
  /// whether any of the queues is persistent. `position` is for a single message.
  bool hand_out(Context& context, const ChunkPtr& chunk, Chunks::Pin stored = {},
                std::optional<std::uint64_t> position = {});

  [[nodiscard]] bool empty() const { return shares_.empty(); }
  [[nodiscard]] Amount of(const Queue& queue) const {
    if (latest_ != nullptr && latest_->queue == &queue) {
      return latest_->amount;
    }
    const auto share = shares_.find(queue.id());
    return share == shares_.end() ? Amount() : share->second.amount;
  }
  /// The most references that one queue would get.
  [[nodiscard]] std::size_t most_references() const { return most_references_; }
  /// What the persistent queues' entries will take.
  [[nodiscard]] std::size_t persistent_bytes() const { return persistent_bytes_; }

 private:
  struct Part {
    std::uint32_t priority = 0;
    Time due;
    std::vector<Entry> entries;
  };
  struct Share {
    Queue* queue = nullptr;
    Amount amount;
    std::vector<Part> parts;
  };

  using Homes = std::array<Chunks::Pin, wire::max_priority + 1>;

  /// Each priority gets a chunk of its own, since they leave far apart.
  [[nodiscard]] Homes store(Chunks& chunks, const ChunkPtr& chunk) const;

  absl::btree_map<QueueId, Share> shares_;
  Share* latest_ = nullptr;
  /// Those that persistent queues get.
  std::bitset<std::tuple_size_v<Homes>> priorities_;
  std::size_t most_references_ = 0;
  std::size_t persistent_bytes_ = 0;
};

}  // namespace weir::core
