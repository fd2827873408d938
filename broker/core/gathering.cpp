// The part of `Groups` that keeps free groups in order, for batches by group.

#include <algorithm>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/groups.h"

namespace weir::core {

void Groups::set_gathering(bool gathering) {
  if (std::exchange(gathering_, gathering) == gathering) {
    return;
  }
  by_length_.clear();
  by_age_.clear();
  to_unpark_.clear();
  in_free_lines_ = 0;
  std::vector<GroupId> all;
  all.reserve(groups_.size());
  for (auto& [id, group] : groups_) {
    group.listed = 0;
    group.first_is_suspect.reset();
    all.push_back(id);
  }
  for (const GroupId id : all) {
    reconsider(id, groups_.at(id));
  }
}

void Groups::relist(GroupId id, Group& group) {
  const std::uint64_t length = group.free() ? group.blocked + group.parked : 0;
  const std::uint64_t listed = std::exchange(group.listed, length);
  in_free_lines_ += length - listed;
  if (!gathering_) {
    return;
  }
  if (listed != 0) {
    by_length_.erase({listed, id});
    by_age_.erase({group.since, id});
  }
  if (const std::optional<Located> first = front(id, group)) {
    group.since = first->reference.arrived;
    group.first_is_suspect = first->entry.suspect();
  }
  if (length != 0) {
    by_length_.emplace(length, id);
    by_age_.emplace(group.since, id);
  }
}

std::pair<std::uint64_t, GroupId> Groups::longest_line() const {
  return by_length_.empty() ? std::pair(std::uint64_t{0}, GroupId::none) : *by_length_.rbegin();
}

std::pair<Time, GroupId> Groups::oldest_line() const {
  return by_age_.empty() ? std::pair(never, GroupId::none) : *by_age_.begin();
}

std::uint64_t Groups::line_length(GroupId id) const {
  const auto found = groups_.find(id);
  return found == groups_.end() ? 0 : found->second.blocked + found->second.parked;
}

bool Groups::may_add_to_batch(GroupId id) const {
  return line_length(id) != 0 && may_go(groups_.at(id));
}

std::optional<Located> Groups::first_in_line(GroupId id) {
  Group& group = groups_.at(id);
  std::optional<Located> first = front(id, group);
  if (!first) {
    unpark(id, group);
  }
  return first;
}

std::optional<bool> Groups::first_is_suspect(GroupId id) {
  Group& group = groups_.at(id);
  if (!group.first_is_suspect) {
    unpark(id, group);
  }
  return group.first_is_suspect;
}

void Groups::read_ahead(GroupId id) {
  const std::size_t most = 1 + (context_.budgets.read_ahead_bytes / context_.budgets.chunk_bytes);
  std::vector<Chunks::Known*> wanted;
  for (auto next = lines_.lower_bound({id, 0});
       next != lines_.end() && next->first.first == id && wanted.size() < most; ++next) {
    if (Chunks::Known* chunk = next->second.first->stored.get();
        wanted.empty() || wanted.back() != chunk) {
      wanted.push_back(chunk);
    }
  }
  context_.chunks.load(wanted, true, backlog_.id());
}

}  // namespace weir::core
