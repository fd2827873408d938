#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/context.h"
#include "broker/core/types.h"

namespace weir::core {

/// How far one producer has come at one destination, and the ids that it may ask for again.
class Producer {
 public:
  /// The only sequence that may be stored now.
  [[nodiscard]] std::uint64_t next() const { return saved_.next_sequence(); }
  /// The answer to an earlier sequence. REFUSED_EARLIER stands for any refusal.
  [[nodiscard]] Result<Accepted> answer_to(std::uint64_t sequence) const;

  void accept_next(Accepted accepted);
  void refuse_next(std::uint64_t count = 1) { saved_.set_next_sequence(next() + count); }
  void forget_below(std::uint64_t sequence);

 private:
  friend class Producers;

  std::string key_;
  stored::Producer saved_;
  Time last_used_;
  /// The commit with its latest change.
  Commit written_ = 0;
  bool on_disk_ = false;
};

/// Every recent producer, in memory. One is stored with the persistent messages that it accounts
/// for, and costs a transient queue no write.
class Producers {
 public:
  explicit Producers(Context& context) : context_(context) {}

  void restore(const storage::Record& record);

  /// The producer's record, made if it is new. Refuses if the request is malformed, or is a resend
  /// from so long ago that its record may have been forgotten. Answers then depend on the record.
  /// A deleted destination keeps its producers, who may still ask about what they sent to it, but
  /// a new one gets null.
  [[nodiscard]] Result<Producer*> use(std::string_view destination, const v1::Producer& request,
                                      bool destination_exists);
  /// Has it written with the open commit.
  void change(Producer& producer);
  void write_changes(storage::Batch& batch);

  /// Forgets the idle, and returns when to call again.
  Time expire();

 private:
  Producer& add(std::string key);

  Context& context_;
  /// The longest idle first.
  std::list<Producer> by_use_;
  absl::flat_hash_map<std::string_view, std::list<Producer>::iterator> by_key_;
  std::vector<std::string> changed_;
  /// No producer that was used after this has been forgotten to make room.
  Time evicted_until_;
  bool evictions_changed_ = false;
};

[[nodiscard]] tl::unexpected<v1::Error> out_of_sequence(std::uint64_t next);

}  // namespace weir::core
