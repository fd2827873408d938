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
  group.retrying = saved.retrying();
  for (const stored::Group::Hold& hold : saved.holds()) {
    group.holds.push_back({{hold.epoch(), hold.number()}, hold.position()});
  }
  group.parked = saved.parked();
  group.parked_from = saved.parked_from();
  held_ += group.holds.empty() ? 0 : 1;
  reconsider(id, group);
}

void Groups::write_changes(storage::Batch& batch, stored::Backlog& saved) {
  saved.set_groups_reach(reach_);
  for (const GroupId id : std::exchange(changed_, {})) {
    const auto found = groups_.find(id);
    if (found == groups_.end() || !found->second.stored()) {
      batch.erase(keys::group(backlog_.id(), id));
      continue;
    }
    const Group& group = found->second;
    stored::Group record;
    record.set_queue(static_cast<std::uint64_t>(backlog_.id()));
    record.set_group(static_cast<std::uint64_t>(id));
    record.set_retrying(group.retrying);
    for (const auto& [dead_letter, position] : group.holds) {
      stored::Group::Hold& hold = *record.add_holds();
      hold.set_epoch(dead_letter.epoch);
      hold.set_number(dead_letter.number);
      hold.set_position(position);
    }
    record.set_parked(group.parked);
    record.set_parked_from(group.parked_from);
    batch.put(keys::group(backlog_.id(), id), record.SerializeAsString());
  }
}

void Groups::clear() {
  for (const auto& [id, group] : groups_) {
    if (group.stored()) {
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
  return may_go(group) && !group.parked_before(entry.position) ? Verdict::go : Verdict::wait;
}

bool Groups::may_resume(const Entry& entry, std::uint64_t turn) const {
  const auto found = groups_.find(entry.group);
  if (found == groups_.end()) {
    return true;
  }
  const Group& group = found->second;
  return group.whole() && (group.leased == 0 || group.turn == turn) &&
         !group.parked_before(entry.position);
}

bool Groups::start(Located message, std::uint64_t turn) {
  const Entry& entry = message.entry;
  Group& group = find_or_add(entry.group);
  if (entry.state == Entry::State::blocked) {
    leave_line(group, message);
  }
  ++group.leased;
  group.turn = turn;
  reach_ = std::max(reach_, entry.position);
  const std::uint32_t blocked = group.blocked;
  reconsider(entry.group, group);
  return group.blocked != blocked;
}

void Groups::block(Located message) {
  auto& [reference, entry] = message;
  backlog_.lineup().change(message, Entry::State::blocked);
  if (!lines_.try_emplace({entry.group, entry.position}, &reference, &entry).second) {
    keys::throw_damage(keys::reference(backlog_.id(), reference.lane, reference.place),
                       "has a message at the position of another");
  }
  lines_memory_ += line_entry_bytes + (reference.blocked++ == 0 ? reference.memory : 0);
  Group& group = find_or_add(entry.group);
  ++group.blocked;
  reach_ = std::max(reach_, entry.position);
  relist(entry.group, group);
}

void Groups::leave_line(Group& group, Located message) {
  auto& [reference, entry] = message;
  lines_.erase({entry.group, entry.position});
  lines_memory_ -= line_entry_bytes + (--reference.blocked == 0 ? reference.memory : 0);
  --group.blocked;
}

void Groups::put_back(Located message) {
  if (gathering_) {
    block(message);
  }
  Group& group = groups_.at(message.entry.group);
  --group.leased;
  reconsider(message.entry.group, group);
}

void Groups::came_back(Reference& reference, bool retried) {
  for (Entry& entry : reference.entries) {
    if (entry.group == GroupId::none || entry.state == Entry::State::gone) {
      continue;
    }
    if (gathering_) {
      block({reference, entry});
    }
    if (retried) {
      Group& group = find_or_add(entry.group);
      group.retrying -= group.retrying == 0 ? 0 : 1;
      change(entry.group);
      reconsider(entry.group, group);
    }
  }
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
  } else if (entry.state == Entry::State::leased) {
    --group.leased;
  } else if (reference.lane != LaneKind::ready) {
    std::uint64_t& count = reference.lane == LaneKind::parked ? group.parked : group.retrying;
    count -= count == 0 ? 0 : 1;
    change(id);
  }
  if (exit == Exit::retrying) {
    ++group.retrying;
    change(id);
  } else if (exit == Exit::holding) {
    held_ += group.holds.empty() ? 1 : 0;
    group.holds.push_back({message.id(), entry.position});
    change(id);
  } else {
    // Even one that was never delivered may be its group's first.
    cool(id, group);
  }
  reconsider(id, group);
}

void Groups::cool(GroupId id, Group& group) {
  if (backlog_.durability() == Durability::persistent) {
    if (const Commit commit = context_.journal.touch();
        std::exchange(group.cooling, commit) != commit) {
      cooling_.emplace_back(commit, id);
    }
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

std::optional<Located> Groups::front(GroupId id, const Group& group) const {
  const auto next = group.blocked == 0 ? lines_.end() : lines_.lower_bound({id, 0});
  if (next == lines_.end() || group.parked_before(next->first.second)) {
    return std::nullopt;
  }
  return Located{*next->second.first, *next->second.second};
}

void Groups::reconsider(GroupId id, Group& group) {
  if (may_go(group) && !gathering_) {
    if (const std::optional<Located> next = front(id, group)) {
      leave_line(group, *next);
      backlog_.lineup().change(*next, Entry::State::waiting);
    } else if (group.parked != 0) {
      to_unpark_.emplace(group.parked_from, id);
    }
  }
  relist(id, group);
  if (group.free() && group.listed == 0 && !group.reading) {
    groups_.erase(id);
    make_room(1);
  }
}

bool Groups::is_held_for(GroupId id, MessageId dead_letter) const {
  const auto found = groups_.find(id);
  return found != groups_.end() &&
         std::ranges::count(found->second.holds, dead_letter, &Hold::dead_letter) != 0;
}

std::optional<std::uint64_t> Groups::take_back(GroupId id, MessageId dead_letter) {
  if (!is_held_for(id, dead_letter)) {
    return std::nullopt;
  }
  Group& group = groups_.at(id);
  const auto hold = std::ranges::find(group.holds, dead_letter, &Hold::dead_letter);
  const std::uint64_t position = hold->position;
  group.holds.erase(hold);
  held_ -= group.holds.empty() ? 1 : 0;
  change(id);
  reconsider(id, group);
  return position;
}

std::uint64_t Groups::resume(GroupId id) {
  const auto found = groups_.find(id);
  if (found == groups_.end() || found->second.holds.empty()) {
    return 0;
  }
  found->second.holds.clear();
  --held_;
  change(id);
  cool(id, found->second);
  reconsider(id, found->second);
  context_.agenda.wake(backlog_.id());
  return 1;
}

std::uint64_t Groups::resume_all() {
  std::vector<GroupId> held;
  for (const auto& [id, group] : groups_) {
    if (!group.holds.empty()) {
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
