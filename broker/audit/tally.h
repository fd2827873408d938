#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <optional>

#include "broker/core/arrivals.h"
#include "broker/core/reference.h"

namespace weir::audit {

/// Works out a queue's backlog and group records from its references.
class Tally {
 public:
  explicit Tally(core::QueueId queue) : queue_(queue) {}

  void restore(const stored::Backlog& saved) { saved_ = saved; }
  void restore(const stored::Group& saved) { groups_[saved.group()].saved = saved; }

  /// False if another message has taken it.
  [[nodiscard]] bool take_position(std::uint64_t position);
  /// Counts those of its messages that are not gone.
  void add(const core::Reference& reference, std::uint32_t chunk_bytes);

  [[nodiscard]] std::uint64_t messages() const;
  /// What the backlog record says.
  [[nodiscard]] std::uint64_t recorded_messages() const;
  /// Whether the queue would work as it should from the records that were restored. The sweep of a
  /// deleted one keeps only the counts of its lanes true.
  [[nodiscard]] bool agrees(bool deleted) const;

  /// Adds records that agree.
  void write(storage::Batch& batch) const;

 private:
  struct Lane {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    std::uint64_t head = UINT64_MAX;
  };
  struct Group {
    stored::Group saved;
    Lane parked;
    std::uint64_t retrying = 0;
  };
  static constexpr std::size_t block_positions = 512;

  [[nodiscard]] stored::Backlog mended_backlog() const;
  [[nodiscard]] stored::Group mended_group(std::uint64_t id, const Group& group) const;

  core::QueueId queue_;
  std::optional<stored::Backlog> saved_;
  std::map<std::uint64_t, Group> groups_;
  std::array<Lane, core::all_lanes.size()> lanes_;
  /// Only its sums and its next position and serial.
  stored::Backlog found_;
  core::Arrivals arrivals_;
  core::Time earliest_expiry_ = core::never;
  absl::flat_hash_map<std::uint64_t, std::bitset<block_positions>> positions_;
};

}  // namespace weir::audit
