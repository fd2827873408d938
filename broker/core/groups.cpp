#include "broker/core/groups.h"

#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/keys.h"

namespace weir::core {
namespace {

constexpr std::size_t line_entry_bytes = 48;

}  // namespace

GroupId group_named(std::string_view name) {
  // Never zero, and with room for the end of its range of keys.
  return name.empty() ? GroupId::none : GroupId{(XXH3_64bits(name.data(), name.size()) >> 1) + 1};
}

void Groups::restore(const stored::Group& saved) {
  const GroupId id{saved.group()};
  Group& group = find_or_add(id);
  group.turn = saved.has_turn() ? saved.turn() : nobody;
  group.turn_stored = saved.has_turn();
  group.held_for = {saved.held_for_epoch(), saved.held_for_number()};
  group.parked = saved.parked();
  group.parked_from = saved.parked_from();
  held_ += group.held() ? 1 : 0;
  reconsider(id, group);
}

void Groups::write_changes(storage::Batch& batch, stored::Backlog& saved) {
  saved.set_groups_reach(reach_);
  for (const GroupId id : std::exchange(changed_, {})) {
    const auto found = groups_.find(id);
    if (found == groups_.end() || (!found->second.turn_stored && found->second.parked == 0)) {
      batch.erase(keys::group(backlog_.id(), id));
      continue;
    }
    const Group& group = found->second;
    stored::Group record;
    record.set_queue(static_cast<std::uint64_t>(backlog_.id()));
    record.set_group(static_cast<std::uint64_t>(id));
    if (group.turn_stored) {
      record.set_turn(group.turn);
    }
    record.set_held_for_epoch(group.held_for.epoch);
    record.set_held_for_number(group.held_for.number);
    record.set_parked(group.parked);
    record.set_parked_from(group.parked_from);
    batch.put(keys::group(backlog_.id(), id), record.SerializeAsString());
  }
}

void Groups::clear() {
  for (const auto& [id, group] : groups_) {
    if (group.turn_stored || group.parked != 0) {
      change(id);
    }
  }
  make_room(std::exchange(groups_, {}).size());
  lines_.clear();
  cooling_.clear();
}

Groups::Verdict Groups::check_group(const Entry& entry) const {
  const auto found = groups_.find(entry.group);
  if (found == groups_.end()) {
    return context_.groups < context_.budgets.groups || entry.position <= reach_
               ? Verdict::go
               : Verdict::too_many_groups;
  }
  const Group& group = found->second;
  return group.turn == entry.position || (group.free() && !group.parked_before(entry.position))
             ? Verdict::go
             : Verdict::wait;
}

bool Groups::may_resume(const Entry& entry) const {
  const auto found = groups_.find(entry.group);
  return found == groups_.end() || found->second.turn == entry.position ||
         (found->second.turn == nobody && !found->second.parked_before(entry.position));
}

void Groups::start(const Entry& entry) {
  find_or_add(entry.group).turn = entry.position;
  reach_ = std::max(reach_, entry.position);
}

void Groups::block(Located message) {
  auto& [reference, entry] = message;
  backlog_.lineup().change(message, Entry::State::blocked);
  if (!lines_.try_emplace({entry.group, entry.position}, &reference, &entry).second) {
    keys::throw_damage(keys::reference(backlog_.id(), reference.lane, reference.place),
                       "has a message at the position of another");
  }
  lines_memory_ += line_entry_bytes + (reference.blocked++ == 0 ? reference.memory : 0);
  ++groups_.at(entry.group).blocked;
  reach_ = std::max(reach_, entry.position);
}

void Groups::leave_line(Group& group, Located message) {
  auto& [reference, entry] = message;
  lines_.erase({entry.group, entry.position});
  lines_memory_ -= line_entry_bytes + (--reference.blocked == 0 ? reference.memory : 0);
  --group.blocked;
}

void Groups::leave(Located message, Exit exit) {
  const auto& [reference, entry] = message;
  const GroupId id = entry.group;
  if (reference.lane == LaneKind::delayed) {
    return;
  }
  Group& group = find_or_add(id);
  if (entry.state == Entry::State::blocked) {
    leave_line(group, message);
  } else if (reference.lane == LaneKind::parked) {
    --group.parked;
    change(id);
  }
  if (exit == Exit::retrying || exit == Exit::holding) {
    group.held_for = exit == Exit::holding ? message.id() : MessageId();
    held_ += group.held() ? 1 : 0;
    if (!std::exchange(group.turn_stored, true) || group.held()) {
      change(id);
    }
  } else if (group.turn == entry.position || group.turn == nobody) {
    // If it is nobody's turn, this message may be the group's first, even though it was never
    // delivered.
    end_turn(id, group);
  } else {
    reconsider(id, group);
  }
}

void Groups::end_turn(GroupId id, Group& group) {
  group.turn = nobody;
  if (std::exchange(group.turn_stored, false)) {
    change(id);
  }
  if (backlog_.durability() != Durability::persistent) {
    reconsider(id, group);
  } else if (const Commit commit = context_.journal.touch();
             std::exchange(group.cooling, commit) != commit) {
    cooling_.emplace_back(commit, id);
  }
}

void Groups::catch_up() {
  for (; !cooling_.empty() && cooling_.front().first <= context_.journal.durable();
       cooling_.pop_front()) {
    const auto [commit, id] = cooling_.front();
    if (Group& group = groups_.at(id); group.cooling == commit) {
      group.cooling = 0;
      reconsider(id, group);
    }
  }
}

void Groups::reconsider(GroupId id, Group& group) {
  if (!group.free() || group.reading) {
    return;
  }
  if (const auto next = group.blocked == 0 ? lines_.end() : lines_.lower_bound({id, 0});
      next != lines_.end() && !group.parked_before(next->first.second)) {
    const Located message{*next->second.first, *next->second.second};
    leave_line(group, message);
    backlog_.lineup().change(message, Entry::State::waiting);
  } else if (group.parked != 0) {
    to_unpark_.emplace(group.parked_from, id);
  }
  if (group.blocked == 0 && group.parked == 0) {
    groups_.erase(id);
    make_room(1);
  }
}

std::optional<std::uint64_t> Groups::take_back(GroupId id, MessageId dead_letter) {
  if (!is_held_for(id, dead_letter)) {
    return std::nullopt;
  }
  Group& group = groups_.at(id);
  group.held_for = {};
  --held_;
  change(id);
  return group.turn;
}

std::uint64_t Groups::resume(GroupId id) {
  const auto found = groups_.find(id);
  if (found == groups_.end() || !found->second.held()) {
    return 0;
  }
  found->second.held_for = {};
  --held_;
  end_turn(id, found->second);
  context_.agenda.wake(backlog_.id());
  return 1;
}

std::uint64_t Groups::resume_all() {
  std::vector<GroupId> held;
  for (const auto& [id, group] : groups_) {
    if (group.held()) {
      held.push_back(id);
    }
  }
  for (const GroupId id : held) {
    resume(id);
  }
  return held.size();
}

Groups::Group& Groups::find_or_add(GroupId id) {
  const auto [place, added] = groups_.try_emplace(id);
  context_.groups += added ? 1 : 0;
  return place->second;
}

void Groups::make_room(std::size_t groups) {
  context_.groups -= groups;
  if (!context_.short_of_groups.empty() && context_.groups < context_.budgets.groups) {
    for (const QueueId queue : std::exchange(context_.short_of_groups, {})) {
      context_.agenda.wake(queue);
    }
  }
}

void Groups::change(GroupId id) {
  if (backlog_.durability() == Durability::persistent) {
    context_.journal.touch();
    context_.changed.insert(backlog_.id());
    changed_.insert(id);
  }
}

}  // namespace weir::core
