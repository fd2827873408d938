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
#include <vector>

#include "broker/core/context.h"
#include "broker/core/reference.h"

namespace weir::core {

class Backlog;

/// `GroupId::none` for an empty name.
[[nodiscard]] GroupId group_named(std::string_view name);

/// The message groups of one backlog that are under way: which are free, and who waits in each. A
/// group is free while none of its messages is leased, retrying or awaited from a redrive.
///
/// Messages are offered in order of position. One that must wait is blocked and joins its group's
/// line, in memory. When the lines take too much of that, they are all parked: moved to a lane that
/// is in order of group. Once a group is free its next message is unblocked, or unparked, and is
/// offered like any other. A group with nothing to remember has no state at all.
///
/// While it is gathering, for batches by group, every message joins its line and is leased from
/// there.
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
  /// Whether it may be leased out of line, under that turn. One that is reclaimed was among its
  /// group's first when it was delivered, so it need not wait for a commit.
  [[nodiscard]] bool may_resume(const Entry& entry, std::uint64_t turn) const;
  /// The message is about to be leased. Returns whether that may have unblocked another.
  bool start(Located message, std::uint64_t turn);
  /// Until it is called with zero, a group that is leased under this turn may add to that.
  void set_open_batch(std::uint64_t turn) { open_batch_ = turn; }
  void block(Located message);
  /// The message was leased, and waits again.
  void put_back(Located message);
  /// The reference has come into the ready lane at its old positions.
  void came_back(Reference& reference, bool retried);
  /// The message is about to leave its reference.
  void leave(Located message, Exit exit);
  /// Frees the groups whose last message's end is now durable.
  void catch_up();

  [[nodiscard]] bool is_held_for(GroupId id, MessageId dead_letter) const;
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

  void set_gathering(bool gathering);
  [[nodiscard]] bool gathering() const { return gathering_; }
  /// These three are of the free groups that have a line, while it is gathering. No message of the
  /// oldest came before that time, which is exact if `first_in_line` knows the first.
  [[nodiscard]] std::pair<std::uint64_t, GroupId> longest_line() const;
  [[nodiscard]] std::pair<Time, GroupId> oldest_line() const;
  [[nodiscard]] std::size_t free_lines() const { return by_age_.size(); }
  [[nodiscard]] std::uint64_t line_length(GroupId id) const;
  /// Whether it has a line, and is free but for the open batch.
  [[nodiscard]] bool may_add_to_batch(GroupId id) const;
  /// For such a group. If it takes a read to tell, that is started.
  [[nodiscard]] std::optional<Located> first_in_line(GroupId id);
  /// Reads the payloads at the front of the group's line.
  void read_ahead(GroupId id);

  /// Whether parked messages may come back with no further ack.
  [[nodiscard]] bool unparking() const { return reads_ != 0 || !to_unpark_.empty(); }
  [[nodiscard]] std::uint64_t held() const { return held_; }
  /// How many messages are in the lines of free groups.
  [[nodiscard]] std::uint64_t in_free_lines() const { return in_free_lines_; }
  /// No message beyond this position has been leased or blocked.
  [[nodiscard]] std::uint64_t reach() const { return reach_; }

 private:
  struct Hold {
    MessageId dead_letter;
    std::uint64_t position = 0;
  };

  struct Group {
    std::uint32_t leased = 0;
    std::uint32_t blocked = 0;
    /// Of the delivery that has its leased messages.
    std::uint64_t turn = 0;
    std::uint64_t retrying = 0;
    std::vector<Hold> holds;
    /// The commit that ends its last message. Were the next delivered before that, a crash could
    /// bring the two out together.
    Commit cooling = 0;
    std::uint64_t parked = 0;
    /// No parked message is before this.
    std::uint64_t parked_from = 0;
    /// The length of its line if it is free, and otherwise zero, as of its last `relist`.
    std::uint64_t listed = 0;
    /// No message in its line came before this.
    Time since;
    bool reading = false;

    [[nodiscard]] bool whole() const { return retrying == 0 && holds.empty(); }
    [[nodiscard]] bool free() const { return whole() && leased == 0 && cooling == 0; }
    [[nodiscard]] bool stored() const { return !whole() || parked != 0; }
    [[nodiscard]] bool parked_before(std::uint64_t position) const {
      return parked != 0 && parked_from <= position;
    }
  };
  using Lines = absl::btree_map<std::pair<GroupId, std::uint64_t>, std::pair<Reference*, Entry*>>;

  [[nodiscard]] Verdict check_group(const Entry& entry) const;
  [[nodiscard]] bool may_go(const Group& group) const {
    return group.free() || (group.whole() && group.leased != 0 && group.turn == open_batch_);
  }
  /// Unless it has none, or that may be parked.
  [[nodiscard]] std::optional<Located> front(GroupId id, const Group& group) const;
  Group& find_or_add(GroupId id);
  void cool(GroupId id, Group& group);
  /// If it may go, gets its next message on its way. May forget it.
  void reconsider(GroupId id, Group& group);
  /// Follows each change to its line, or to whether it is free.
  void relist(GroupId id, Group& group);
  void leave_line(Group& group, Located message);
  void make_room(std::size_t groups);
  void change(GroupId id);
  [[nodiscard]] bool exceeds(std::size_t window_bytes) const;
  void park();
  void unpark(GroupId id, Group& group);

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
  /// A message before this starts its group whatever the limit, or it could hold up those whose end
  /// would make room for it.
  std::uint64_t reach_ = 0;
  absl::btree_set<GroupId> changed_;

  std::uint64_t open_batch_ = 0;
  std::uint64_t in_free_lines_ = 0;
  bool gathering_ = false;
  absl::btree_set<std::pair<std::uint64_t, GroupId>> by_length_;
  absl::btree_set<std::pair<Time, GroupId>> by_age_;
};

}  // namespace weir::core
