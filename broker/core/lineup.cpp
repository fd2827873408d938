#include "broker/core/lineup.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"

namespace weir::core {

void Lineup::index(Reference& reference) {
  reference.find_waiting();
  if (reference.has_waiting()) {
    waiting_.emplace(reference.entries[reference.next].position, &reference);
  }
}

void Lineup::unindex(const Reference& reference) {
  if (reference.has_waiting()) {
    waiting_.erase(reference.entries[reference.next].position);
  }
}

void Lineup::change(Located message, Entry::State state) {
  using State = Entry::State;
  auto& [reference, entry] = message;
  const Entry::State old = std::exchange(entry.state, state);
  leased_ += (state == State::leased ? 1 : 0) - (old == State::leased ? 1 : 0);
  blocked_ += (state == State::blocked ? 1 : 0) - (old == State::blocked ? 1 : 0);
  passed_bytes_ -= old == State::leased || old == State::blocked ? entry.size : 0;
  if (state == State::leased || state == State::blocked) {
    passed_bytes_ += entry.size;
    backlog_.lane(LaneKind::ready).pin(reference);
  }
  if (const std::uint32_t at = reference.index_of(entry);
      at <= reference.next && (old == State::waiting || state == State::waiting)) {
    unindex(reference);
    reference.next = at;
    index(reference);
  }
}

Lineup::Index::const_iterator Lineup::front() const {
  auto next = waiting_.begin();
  while (next != waiting_.end() && next->first < first_position(0)) {
    const Reference& reference = *next->second;
    if (next->first >= backlog_.lane(LaneKind::ready).frontier().order || reference.pinned ||
        reference.entries[reference.next].history || is_visible(reference)) {
      break;
    }
    next = waiting_.lower_bound(first_position(priority_at(next->first) - 1));
  }
  return next;
}

std::optional<Located> Lineup::head() const {
  const auto next = front();
  if (next == waiting_.end() || next->first >= backlog_.lane(LaneKind::ready).frontier().order) {
    return std::nullopt;
  }
  Reference& first = *next->second;
  return Located{first, first.entries[first.next]};
}

std::uint64_t Lineup::waiting() const {
  return backlog_.lane(LaneKind::ready).messages() - leased_ - blocked_;
}

std::uint64_t Lineup::waiting_bytes() const {
  return backlog_.lane(LaneKind::ready).bytes() - passed_bytes_;
}

Time Lineup::waiting_since() const {
  const std::uint64_t frontier = backlog_.lane(LaneKind::ready).frontier().order;
  const auto lowest = waiting_.lower_bound(first_position(0));
  const bool all_known =
      frontier == end_of_lane.order || (lowest != waiting_.end() && lowest->first < frontier);
  Time since = all_known || waiting() == 0 ? never : backlog_.oldest_arrival();
  for (auto first = waiting_.begin(); first != waiting_.end();
       first = waiting_.lower_bound(((first->first >> priority_shift) + 1) << priority_shift)) {
    since = std::min(since, first->second->arrived);
  }
  return since;
}

bool Lineup::has_prospects() const {
  return (waiting() != 0 && !short_of_groups()) || backlog_.groups().unparking();
}

bool Lineup::next_is_suspect() const {
  const std::optional<Located> first = head();
  return first && first->entry.suspect() && !backlog_.overdue();
}

bool Lineup::short_of_groups() const {
  const std::optional<Located> first = head();
  return first && backlog_.groups().check(first->entry) == Groups::Verdict::too_many_groups;
}

bool Lineup::find_head() {
  if (backlog_.overdue()) {
    return false;
  }
  Groups& groups = backlog_.groups();
  constexpr std::size_t most_blocked_at_once = 16'384;
  for (std::size_t blocked = 0; const std::optional<Located> first = head(); ++blocked) {
    if (blocked == most_blocked_at_once) {
      context_.agenda.wake_next_round(backlog_.id());
      return false;
    }
    const Groups::Verdict verdict = groups.check(first->entry);
    if (verdict != Groups::Verdict::wait || groups.crowded()) {
      groups.unpark_before(first->entry.position);
      return verdict == Groups::Verdict::go;
    }
    groups.block(*first);
  }
  groups.unpark_before(waiting() == 0 ? end_of_lane.order
                                      : backlog_.lane(LaneKind::ready).frontier().order);
  read_on();
  return false;
}

void Lineup::read_on() {
  // Or a long wait behind one group would be parked faster than it can be written.
  if (Lane& lane = backlog_.lane(LaneKind::ready); waiting() != 0 && !lane.far_ahead_of_disk()) {
    lane.load_more();
  }
}

Reference* Lineup::deliverable() {
  if (!find_head()) {
    return nullptr;
  }
  Reference* first = front()->second;
  if (!first->chunk()) {
    read_ahead();
    return nullptr;
  }
  return is_visible(*first) && !backlog_.expiries().is_due(*first) ? first : nullptr;
}

bool Lineup::is_visible(const Reference& reference) const {
  if (reference.visible > context_.journal.durable()) {
    context_.agenda.wake_after(backlog_.id(), reference.visible);
    return false;
  }
  return true;
}

bool Lineup::offer(std::uint64_t most, absl::FunctionRef<bool(Located)> accept) {
  Lane& lane = backlog_.lane(LaneKind::ready);
  Groups& groups = backlog_.groups();
  bool wanted = true;
  bool moved_on = false;
  while (Reference* reference = wanted ? deliverable() : nullptr) {
    prefetch_after(waiting_);
    unindex(*reference);
    const auto rival = front();
    const std::uint64_t end =
        std::min(lane.frontier().order, rival == waiting_.end() ? end_of_lane.order : rival->first);
    for (; wanted && reference->has_waiting(); ++reference->next) {
      Entry& entry = reference->entries[reference->next];
      if (entry.state != Entry::State::waiting) {
        continue;
      }
      if (entry.position >= end || groups.check(entry) != Groups::Verdict::go) {
        break;
      }
      if (!accept({*reference, entry})) {
        wanted = false;
        break;
      }
      lane.pin(*reference);
      entry.state = Entry::State::leased;
      ++leased_;
      passed_bytes_ += entry.size;
      wanted = --most != 0;
      if (entry.group != GroupId::none && groups.start({*reference, entry}, entry.turn)) {
        break;
      }
    }
    index(*reference);
    moved_on = moved_on || !reference->has_waiting();
  }
  if (moved_on && backlog_.durability() == Durability::persistent) {
    read_ahead();
  }
  return !wanted && has_prospects();
}

std::optional<Located> Lineup::least_failed() const {
  const std::uint64_t end = backlog_.lane(LaneKind::ready).frontier().order;
  // References overlap, and only a group's first may go, so messages are met in order of position.
  absl::btree_map<std::uint64_t, std::pair<Reference*, std::size_t>> begun;
  absl::flat_hash_set<GroupId> groups_met;
  std::optional<Located> least;
  for (auto next = waiting_.begin(); !least || least->entry.failures() != 0;) {
    if (next != waiting_.end() && (begun.empty() || next->first < begun.begin()->first)) {
      begun.try_emplace(next->first, next->second, next->second->next);
      ++next;
    }
    if (begun.empty() || begun.begin()->first >= end) {
      break;
    }
    const auto [reference, index] = begun.extract(begun.begin()).mapped();
    std::vector<Entry>& entries = reference->entries;
    std::size_t after = index + 1;
    while (after < entries.size() && entries[after].state != Entry::State::waiting) {
      ++after;
    }
    if (after < entries.size()) {
      begun.try_emplace(entries[after].position, reference, after);
    }
    Entry& entry = entries[index];
    if ((entry.group == GroupId::none || groups_met.insert(entry.group).second) &&
        (!least || entry.failures() < least->entry.failures()) &&
        backlog_.groups().check(entry) == Groups::Verdict::go) {
      least.emplace(Located{*reference, entry});
    }
  }
  return least;
}

bool Lineup::offer_least_failed(absl::FunctionRef<bool(Located)> accept) {
  return find_head() && offer_one(*least_failed(), accept);
}

bool Lineup::offer_one(Located message, absl::FunctionRef<bool(Located)> accept) {
  const Reference& reference = message.reference;
  if (!reference.chunk()) {
    context_.chunks.load({reference.stored.get()}, true, backlog_.id());
    return false;
  }
  return is_visible(reference) && !backlog_.expiries().is_due(reference) && accept(message) &&
         lease(message, message.entry.turn);
}

bool Lineup::lease(Located message, std::uint64_t turn) {
  Groups& groups = backlog_.groups();
  if (!message.entry.unheld() || !groups.may_resume(message.entry, turn)) {
    return false;
  }
  if (message.entry.group != GroupId::none) {
    groups.start(message, turn);
  }
  change(message, Entry::State::leased);
  return true;
}

void Lineup::read_ahead() {
  // Bounds the number of chunks read, each of which may be much larger than its reference says.
  constexpr std::size_t least_weight = 32 * wire::kib;
  const std::size_t goal = context_.budgets.read_ahead_bytes;
  Lane& lane = backlog_.lane(LaneKind::ready);
  std::vector<Chunks::Known*> missing;
  std::size_t ahead = 0;
  for (const auto& [position, reference] : std::ranges::subrange(front(), waiting_.cend())) {
    // Reading only when half is used up makes for few, large reads.
    if (ahead > (missing.empty() ? goal / 2 : goal) || position >= lane.frontier().order) {
      break;
    }
    if (!reference->chunk()) {
      missing.push_back(reference->stored.get());
    }
    ahead += std::max(reference->payload_bytes, least_weight);
  }
  context_.chunks.load(missing, true, backlog_.id());
  if (ahead <= goal / 2) {
    lane.load_more();
  }
}

}  // namespace weir::core
