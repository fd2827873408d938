#include "broker/core/arrivals.h"

#include <algorithm>

namespace weir::core {

void Arrivals::restore(const stored::Backlog::Arrivals& saved) {
  Time last;
  for (int i = 0; i < saved.gaps_size(); ++i) {
    const Time first = last + Duration(saved.gaps(i));
    last = first + Duration(saved.lengths(i));
    spans_.push_back({first, last, saved.references(i)});
  }
}

void Arrivals::save(stored::Backlog::Arrivals& saved) const {
  Time last;
  for (const Span& span : spans_) {
    saved.add_gaps((span.first - last).count());
    saved.add_lengths((span.last - span.first).count());
    saved.add_references(span.references);
    last = span.last;
  }
}

void Arrivals::add(Time time) {
  constexpr std::size_t most_spans = 64;
  auto span = span_for(time);
  if (span == spans_.end() || time < span->first) {
    span = spans_.insert(span, {time, time});
  }
  ++span->references;
  if (spans_.size() > most_spans) {
    merge_closest();
  }
}

void Arrivals::remove(Time time) {
  if (const auto span = span_for(time); span != spans_.end() && --span->references == 0) {
    spans_.erase(span);
  }
}

std::vector<Arrivals::Span>::iterator Arrivals::span_for(Time time) {
  return std::ranges::lower_bound(spans_, time, {}, &Span::last);
}

void Arrivals::merge_closest() {
  const auto joint_length = [](auto span) { return std::next(span)->last - span->first; };
  auto best = spans_.begin();
  for (auto span = best; std::next(span) != spans_.end(); ++span) {
    best = joint_length(span) < joint_length(best) ? span : best;
  }
  best->last = std::next(best)->last;
  best->references += std::next(best)->references;
  spans_.erase(std::next(best));
}

}  // namespace weir::core
