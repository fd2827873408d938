#include "broker/core/scan.h"

#include <algorithm>
#include <vector>

namespace weir::core {

Scan::Scan(Context& context, Backlog& backlog, std::uint64_t number, Filter filter,
           std::uint64_t cutoff, Needs needs)
    : context_(context),
      backlog_(backlog),
      number_(number),
      filter_(std::move(filter)),
      cutoff_(cutoff),
      needs_{needs.holders, needs.payloads || filter_.needs_payload(), needs.every_message} {
  backlog_.add_follower(*this);
}

Scan::~Scan() {
  backlog_.remove_follower(*this);
  while (!ahead_.empty()) {
    drop_first();
  }
}

Scan::Progress Scan::step(absl::FunctionRef<Verdict(Located)> visit) {
  for (work_ = 0; work_ < context_.budgets.step_messages;) {
    if (ahead_.empty()) {
      if (reading_ || cursor_ == Spot(all_lanes.back(), end_of_lane)) {
        return reading_ ? Progress::waiting : Progress::over;
      }
      find_more();
      continue;
    }
    const auto [lane, place] = ahead_.front();
    if (Reference* reference = backlog_.lane(lane).find(place)) {
      const Verdict verdict = prepare(*reference) ? visit_all(*reference, visit) : Verdict::not_now;
      if (verdict != Verdict::go_on) {
        return verdict == Verdict::enough ? Progress::over : Progress::waiting;
      }
    }
    drop_first();
  }
  return Progress::more;
}

Scan::Verdict Scan::visit_all(Reference& reference, absl::FunctionRef<Verdict(Located)> visit) {
  work_ += reference.live;
  for (; next_entry_ < reference.entries.size(); ++next_entry_) {
    Entry& entry = reference.entries[next_entry_];
    if (!filter_.passes(reference, entry) ||
        (filter_.needs_payload() && !filter_.passes(reference.chunk()->message(entry.slot)))) {
      continue;
    }
    // The reference goes with its last message.
    const bool last = reference.live == 1;
    if (const Verdict verdict = visit({reference, entry}); verdict != Verdict::go_on || last) {
      return verdict;
    }
  }
  return Verdict::go_on;
}

void Scan::drop_first() {
  backlog_.lane(ahead_.front().first).unkeep(ahead_.front().second);
  ahead_.pop_front();
  next_entry_ = 0;
}

void Scan::find_more() {
  auto& [kind, place] = cursor_;
  const Lane& lane = backlog_.lane(kind);
  if (place == end_of_lane) {
    cursor_ = {all_lanes[static_cast<std::size_t>(kind) + 1], {}};
  } else if (!filter_.covers(kind)) {
    place = end_of_lane;
  } else if (place < lane.frontier()) {
    advance(lane.frontier(), context_.budgets.step_messages);
  } else {
    reading_ = true;
    context_.journal.read(lane.page_from(place), ForScan{number_});
  }
}

void Scan::take_page(const storage::ReadResult& page) {
  reading_ = false;
  for (const storage::Record& record : page.page) {
    backlog_.adopt(cursor_.first, record);
  }
  advance(Lane::place_after(page), SIZE_MAX);
  // Its turn lets go of those that are of no use.
  context_.agenda.wake(backlog_.id());
}

void Scan::advance(Place end, std::size_t most_messages) {
  const Lane::References& held = backlog_.lane(cursor_.first).in_memory();
  auto next = held.lower_bound(cursor_.second);
  for (std::size_t messages = 0;
       next != held.end() && next->first < end && messages < most_messages; ++next) {
    messages += next->second->live;
    work_ += next->second->live;
    consider(*next->second);
  }
  cursor_.second = next == held.end() ? end : std::min(end, next->first);
}

void Scan::placed(const Reference& reference) {
  if (needs_.every_message && Spot(reference.lane, reference.place) < cursor_) {
    consider(reference);
  }
}

void Scan::consider(const Reference& reference) {
  if (reference.entered < cutoff_ && filter_.covers(reference) &&
      std::ranges::any_of(
          reference.entries,
          [&](const Entry& entry) { return filter_.passes(reference, entry); })) {
    backlog_.lane(reference.lane).keep(reference.place);
    ahead_.emplace_back(reference.lane, reference.place);
  }
}

bool Scan::is_prepared() const {
  const Reference* next =
      ahead_.empty() ? nullptr : backlog_.lane(ahead_.front().first).find(ahead_.front().second);
  return next == nullptr || can_visit(*next);
}

bool Scan::can_visit(const Reference& reference) const {
  return needs_.payloads ? reference.chunk() != nullptr : !needs_.holders || reference.counted();
}

bool Scan::prepare(const Reference& reference) {
  if (can_visit(reference)) {
    return true;
  }
  std::vector<Chunks::Known*> wanted;
  const Budgets& budgets = context_.budgets;
  const std::size_t most =
      needs_.payloads ? 1 + (budgets.read_ahead_bytes / budgets.chunk_bytes) : ahead_.size();
  for (auto next = ahead_.begin();
       !reference.stored->being_read() && next != ahead_.end() && wanted.size() < most; ++next) {
    if (const Reference* coming = backlog_.lane(next->first).find(next->second)) {
      wanted.push_back(coming->stored.get());
    }
  }
  context_.chunks.load(wanted, needs_.payloads, backlog_.id());
  return false;
}

}  // namespace weir::core
