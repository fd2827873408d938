#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "broker/core/backlog.h"
#include "broker/core/consumer.h"
#include "broker/core/context.h"

namespace weir::core {

/// When a backlog releases a batch, and which messages are in it. A batch is chosen, opened, and
/// then filled as its messages are read and committed, so it never has to be in memory whole.
class Batcher {
 public:
  struct Choice {
    /// The most messages.
    std::uint64_t size = 0;
    /// `none` takes them from the head.
    GroupId group = GroupId::none;
  };

  Batcher(Context& context, Backlog& backlog) : context_(context), backlog_(backlog) {}

  /// When such a batch is due, as far as memory knows. `never` if there is nothing for one.
  [[nodiscard]] Time due(const BatchTerms& terms) const;
  /// The batch to release now, if any. Only a consumer that is `idle` may have a suspect.
  [[nodiscard]] std::optional<Choice> choose(const BatchTerms& terms, bool idle);

  void open(const BatchTerms& terms, Choice choice);
  /// Has `deliver` lease up to `most` more messages. Returns whether the batch is whole, which it
  /// may be with none.
  [[nodiscard]] bool fill(std::uint64_t most, bool idle, absl::FunctionRef<void(Located)> deliver);
  void close();

  /// Of the open batch.
  [[nodiscard]] std::uint64_t turn() const { return turn_; }
  [[nodiscard]] std::uint32_t size() const { return size_; }

 private:
  [[nodiscard]] std::uint64_t available() const;
  [[nodiscard]] std::optional<Choice> choose_group(const BatchTerms& terms, bool idle);
  /// `newer` is when the first message that is in no line came.
  [[nodiscard]] GroupId ripe_group(const BatchTerms& terms, Time newer) const;

  Context& context_;
  Backlog& backlog_;

  Choice choice_;
  std::uint64_t turn_ = 0;
  std::uint32_t size_ = 0;
  std::uint64_t room_bytes_ = 0;
};

}  // namespace weir::core
