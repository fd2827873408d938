#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/context.h"
#include "broker/core/scan.h"

namespace weir::core {

/// Frees the chunks that a few messages keep on disk, however they came to be left there. It scans
/// a queue whose chunks far outweigh its messages, and swaps each such chunk for a copy in which
/// the other slots are empty. No reference moves and no slot changes, so receipts stay good.
///
/// It looks a while after a commit, so that messages which are only passing through cost nothing.
class Repacker {
 public:
  Repacker(Context& context, Catalog& catalog);

  /// Call it for each backlog that is loaded or has changed.
  void note(const Backlog& backlog) { suspects_ = suspects_ || is_sparse(backlog); }
  /// Does a step's work. Returns when it has more, unless a read or a commit will say so.
  [[nodiscard]] Time step();
  /// Ignores the pages of other scans.
  void take_page(const ForScan& purpose, const storage::ReadResult& page);
  /// Call it before a backlog goes.
  void forget(QueueId queue);

 private:
  [[nodiscard]] bool is_sparse(std::uint64_t chunk_bytes, std::uint64_t message_bytes,
                               std::uint64_t references) const;
  [[nodiscard]] bool is_sparse(const Backlog& backlog) const;
  [[nodiscard]] Time find_queues();
  [[nodiscard]] Scan::Verdict visit(Backlog& backlog, Reference& reference);

  Context& context_;
  Catalog& catalog_;
  /// Whether any backlog was sparse at the last look, or has been since.
  bool suspects_ = false;
  /// The open commit at the last look. With no commit since, there is nothing new to find.
  Commit looked_in_ = 0;
  Time look_at_ = never;
  /// Since the last look.
  std::uint64_t references_passed_ = 0;

  /// The last is being scanned.
  std::vector<QueueId> queues_;
  std::optional<Scan> scan_;
  /// Counts down, so that it is never an errand's.
  std::uint64_t scan_number_ = UINT64_MAX;
  /// The copies that are not yet durable, and the commit with the latest.
  std::size_t unwritten_bytes_ = 0;
  Commit written_ = 0;
};

}  // namespace weir::core
