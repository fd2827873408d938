#include "broker/core/batcher.h"

#include <algorithm>

namespace weir::core {

std::uint64_t Batcher::available() const {
  return backlog_.lineup().waiting() + backlog_.groups().in_free_lines();
}

Time Batcher::due(const BatchTerms& terms) const {
  const Time now = context_.now.time;
  const Lineup& lineup = backlog_.lineup();
  const Groups& groups = backlog_.groups();
  if (terms.by_group ? groups.longest_line().first >= terms.size
                     : available() >= terms.size || lineup.waiting_bytes() >= terms.bytes ||
                           lineup.next_is_suspect()) {
    return now;
  }
  const Time since = terms.by_group ? groups.oldest_line().first : lineup.waiting_since();
  return since == never ? never : since + terms.wait;
}

std::optional<Batcher::Choice> Batcher::choose(const BatchTerms& terms, bool idle) {
  if (terms.by_group) {
    return choose_group(terms, idle);
  }
  Lineup& lineup = backlog_.lineup();
  if (!lineup.find_head() || due(terms) > context_.now.time ||
      (lineup.next_is_suspect() && !idle)) {
    return std::nullopt;
  }
  return Choice{std::min<std::uint64_t>(lineup.next_is_suspect() ? 1 : terms.size, available())};
}

GroupId Batcher::ripe_group(const BatchTerms& terms, Time newer) const {
  const Groups& groups = backlog_.groups();
  if (const auto [length, longest] = groups.longest_line(); length >= terms.size) {
    return longest;
  }
  // What came within its wait counts, however late a backlog lets it be seen.
  const auto [since, oldest] = groups.oldest_line();
  return since != never && since + terms.wait <= context_.now.time && since + terms.wait < newer
             ? oldest
             : GroupId::none;
}

std::optional<Batcher::Choice> Batcher::choose_group(const BatchTerms& terms, bool idle) {
  Lineup& lineup = backlog_.lineup();
  Groups& groups = backlog_.groups();
  for (std::size_t step = 0; step < context_.budgets.step_messages; ++step) {
    const std::optional<Located> head = lineup.head();
    if (backlog_.overdue() || (!head && lineup.waiting() != 0)) {
      lineup.read_on();
      return std::nullopt;
    }
    if (head && head->entry.group == GroupId::none) {
      return idle || !head->entry.suspect() ? std::optional(Choice{1}) : std::nullopt;
    }
    const bool stuck = !head || lineup.short_of_groups();
    // Until then, a line may lack messages that go before those in it.
    const bool caught_up = !head || head->entry.position > groups.reach();
    if (const GroupId ripe =
            caught_up ? ripe_group(terms, stuck ? never : head->reference.arrived) : GroupId::none;
        ripe != GroupId::none) {
      const std::optional<bool> suspect = groups.first_is_suspect(ripe);
      if (!suspect || (*suspect && !idle)) {
        return std::nullopt;
      }
      return Choice{std::min<std::uint64_t>(terms.size, groups.line_length(ripe)), ripe};
    }
    if (stuck || groups.crowded()) {
      return std::nullopt;
    }
    groups.block(*head);
  }
  context_.agenda.wake_next_round(backlog_.id());
  return std::nullopt;
}

void Batcher::open(const BatchTerms& terms, Choice choice) {
  choice_ = choice;
  size_ = 0;
  room_bytes_ = terms.bytes;
}

bool Batcher::fill(std::uint64_t most, bool idle, absl::FunctionRef<void(Located)> deliver) {
  Lineup& lineup = backlog_.lineup();
  Groups& groups = backlog_.groups();
  // A turn tells breakers and retries when the delivery was made, so it dates from the first
  // message.
  if (size_ == 0) {
    groups.set_open_batch(turn_ = ++context_.last_turn);
  }
  const GroupId group = choice_.group;
  const std::uint64_t end = std::min(choice_.size, size_ + std::min(most, choice_.size));
  bool whole = false;
  const auto accept = [&](Located message) {
    const Entry& entry = message.entry;
    const bool alone = entry.suspect() && group == GroupId::none;
    whole = whole || (size_ != 0 && entry.size > room_bytes_) ||
            (size_ == 0 ? entry.suspect() && !idle : alone) ||
            (group == GroupId::none && entry.group != GroupId::none && groups.gathering());
    if (whole) {
      return false;
    }
    deliver(message);
    ++size_;
    room_bytes_ -= std::min<std::uint64_t>(room_bytes_, entry.size);
    whole = alone;
    return true;
  };
  if (group == GroupId::none) {
    // The message that was chosen has gone, and lines cannot be parked while a batch is open.
    if (const auto head = lineup.head();
        groups.gathering() && (!head || head->entry.group != GroupId::none)) {
      return true;
    }
    lineup.offer(end - size_, accept);
    return whole || size_ == choice_.size || !lineup.has_prospects();
  }
  while (size_ < end && groups.may_add_to_batch(group)) {
    const std::optional<Located> next = groups.first_in_line(group);
    if (next && !next->reference.chunk()) {
      groups.read_ahead(group);
    }
    if (!next || !lineup.offer_one(*next, accept)) {
      return whole;
    }
  }
  return size_ == choice_.size || !groups.may_add_to_batch(group);
}

void Batcher::close() {
  backlog_.groups().set_open_batch(0);
}

}  // namespace weir::core
