#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/core/context.h"
#include "broker/core/reference.h"

namespace weir::core {

class Backlog;

/// `GroupId::none` for an empty name.
[[nodiscard]] GroupId group_named(std::string_view name);

/// The message groups of one backlog that are under way: whose turn it is in each, and who waits.
///
/// Messages are offered in order of position. One that must wait is blocked and joins its group's
/// line, in memory. When the lines take too much of that, they are all parked: moved to a lane that
/// is in order of group. Once a group is free its next message is unblocked, or unparked, and is
/// offered like any other. A group with nothing to remember has no state at all.
class Groups {
 public:
  enum class Verdict : std::uint8_t { go, wait, too_many_groups };

  Groups(Context& context, Backlog& backlog) : context_(context), backlog_(backlog) {}

  void restore(const stored::Backlog& saved) { reach_ = saved.groups_reach(); }
  void restore(const stored::Group& saved);
  void write_changes(storage::Batch& batch, stored::Backlog& saved);
  /// Forgets everything, for a backlog that is being swept away.
  void clear();

  /// For a waiting message that no other of its group waits ahead of.
  [[nodiscard]] Verdict check(const Entry& entry) const {
    return entry.group == GroupId::none ? Verdict::go : check_group(entry);
  }
  /// Whether it may be leased out of line. One that is reclaimed was its group's first when it was
  /// delivered, so it need not wait for a commit.
  [[nodiscard]] bool may_resume(const Entry& entry) const;
  /// The message is being leased.
  void start(const Entry& entry);
  void block(Located message);
  /// The message is about to leave its reference.
  void leave(Located message, Exit exit);
  /// Frees the groups whose last message's end is now durable.
  void catch_up();

  [[nodiscard]] bool is_held_for(GroupId id, MessageId dead_letter) const {
    const auto found = groups_.find(id);
    return found != groups_.end() && found->second.held_for == dead_letter;
  }
  /// If the group is held for that dead letter, it is no longer, and this is the message's
  /// position.
  [[nodiscard]] std::optional<std::uint64_t> take_back(GroupId id, MessageId dead_letter);
  /// Return how many were held.
  std::uint64_t resume(GroupId id);
  std::uint64_t resume_all();

  /// Whether no more should be blocked until the lines have been parked.
  [[nodiscard]] bool crowded() const { return exceeds(context_.budgets.window_bytes); }
  void park_if_beyond(std::size_t window_bytes);
  /// Starts to bring back the next messages of free groups, if they would stand before `position`.
  void unpark_before(std::uint64_t position);
  void loaded(const ForGroup& purpose, const storage::ReadResult& result);

  /// Whether parked messages may come back with no further ack.
  [[nodiscard]] bool unparking() const { return reads_ != 0 || !to_unpark_.empty(); }
  [[nodiscard]] std::uint64_t held() const { return held_; }

 private:
  static constexpr std::uint64_t nobody = UINT64_MAX;

  struct Group {
    /// The position of the message whose turn it is.
    std::uint64_t turn = nobody;
    /// The dead letter that it waits for. No message has epoch zero.
    MessageId held_for;
    /// The commit that ends its last message. Were the next delivered before that, a crash could
    /// bring the two out together.
    Commit cooling = 0;
    std::uint64_t parked = 0;
    /// No parked message is before this.
    std::uint64_t parked_from = 0;
    std::uint32_t blocked = 0;
    /// Whether `turn` is stored, because that message has left the ready lane before.
    bool turn_stored = false;
    bool reading = false;

    [[nodiscard]] bool free() const { return turn == nobody && cooling == 0; }
    [[nodiscard]] bool held() const { return held_for.epoch != 0; }
    [[nodiscard]] bool parked_before(std::uint64_t position) const {
      return parked != 0 && parked_from <= position;
    }
  };
  using Lines = absl::btree_map<std::pair<GroupId, std::uint64_t>, std::pair<Reference*, Entry*>>;

  [[nodiscard]] Verdict check_group(const Entry& entry) const;
  Group& find_or_add(GroupId id);
  void end_turn(GroupId id, Group& group);
  /// If it is free, gets its next message on its way. May forget it.
  void reconsider(GroupId id, Group& group);
  void leave_line(Group& group, Located message);
  void make_room(std::size_t groups);
  void change(GroupId id);
  [[nodiscard]] bool exceeds(std::size_t window_bytes) const;
  void park();

  Context& context_;
  Backlog& backlog_;
  absl::flat_hash_map<GroupId, Group> groups_;
  Lines lines_;
  /// Of the lines, and of the references that they point into.
  std::size_t lines_memory_ = 0;
  /// In order of commit.
  std::deque<std::pair<Commit, GroupId>> cooling_;
  /// Groups that were free with their next message parked, by about its position.
  absl::btree_set<std::pair<std::uint64_t, GroupId>> to_unpark_;
  std::size_t reads_ = 0;
  std::uint64_t held_ = 0;
  /// The furthest position that has been leased or blocked. A message before it starts its group
  /// whatever the limit, or it could hold up those whose end would make room for it.
  std::uint64_t reach_ = 0;
  absl::btree_set<GroupId> changed_;
};

}  // namespace weir::core
