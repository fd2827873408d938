#include "tests/simulation/views.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "tests/simulation/circuit.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {
namespace {

/// The copies that a queue had at first, by whether they have stayed just as they were.
struct Changes {
  Changes(const Queue& before, const Queue& after) {
    std::set<std::uint64_t> versions;
    for (const Copy& copy : after.copies) {
      versions.insert(copy.version);
    }
    for (const Copy& copy : before.copies) {
      (versions.contains(copy.version) ? unchanged : changed).push_back(&copy);
    }
  }

  std::vector<const Copy*> unchanged;
  std::vector<const Copy*> changed;
};

/// Parking moves it about where the model cannot see.
bool may_wander(const Queue& queue, const Copy& copy, Look look) {
  return queue.may_lag(copy) && !look.quiet;
}

bool in_order(v1::State state, const Copy& first, const Copy& second) {
  if (state == v1::DELAYED) {
    return first.delayed_until <= second.delayed_until;
  }
  return state == v1::RETRYING ? first.due->earliest <= second.due->latest
                               : !second.surely_ahead_of(first);
}

bool is_sighting_of(const Copy& copy, const core::Sighting& sighting, Look look) {
  return may_be_in(sighting.state, copy, look) &&
         is_near(sighting.expires, copy.expires, look.start) &&
         (!copy.delayed_until || is_near(sighting.ready, *copy.delayed_until, look.start));
}

void check_tallies(const v1::CountMessagesResponse& told, const v1::Filter& filter,
                   const Queue& queue, Look look) {
  using Story = std::tuple<std::string, v1::DeadLetter::Cause, std::string>;
  std::map<Story, std::uint64_t> expected;
  for (const Copy& copy : queue.copies) {
    if (may_pass(filter, copy, look)) {
      ++expected[{copy.history.source, copy.history.cause, copy.history.error_type()}];
    }
  }
  std::map<Story, std::uint64_t> tallies;
  for (const auto& tally : told.tallies()) {
    tallies[{tally.source(), tally.reason(), tally.error_type()}] = tally.messages();
  }
  require(tallies == expected, "a count has other tallies");
}

void check_age(const v1::Queue& told, const Queue& queue, Time now) {
  Time oldest = core::never;
  for (const Copy& copy : queue.copies) {
    oldest = copy.delayed_until ? oldest : std::min(oldest, copy.arrived);
  }
  require(told.stats().has_oldest_age() == (oldest != core::never),
          "{} has an oldest_age but no message, or the reverse", told.name());
  if (oldest == core::never) {
    return;
  }
  const Duration age = wire::from_proto(told.stats().oldest_age());
  require(queue.has_exact_age() ? age == now - oldest : age >= now - oldest,
          "{} has an oldest_age of {} us, and a message of {} us", told.name(), age.count(),
          (now - oldest).count());
}

}  // namespace

bool is_near(Time shown, Time own, const Now& now) {
  // The wall clock gains a little with each command.
  return shown == core::never || own == core::never
             ? shown == own
             : std::chrono::abs(shown - now.to_wall(own)) < std::chrono::milliseconds(10);
}

std::string subscriber_line(const std::string& id, std::uint32_t prefetch, std::size_t leased,
                            bool silent, bool standby, const std::string& breaker) {
  return fmt::format("'{}' with {} of {}{}{}; {}", id, leased, prefetch, silent ? ", silent" : "",
                     standby ? ", standby" : "", breaker);
}

void check_subscribers(const v1::Queue& told, const std::vector<std::string>& lines) {
  require(std::cmp_equal(told.stats().subscribers_size(), lines.size()),
          "{} lists other subscribers", told.name());
  auto expected = lines.begin();
  for (const v1::Subscriber& each : told.stats().subscribers()) {
    const std::string line =
        subscriber_line(each.subscriber_id(), each.prefetch(), each.leased(), each.silent(),
                        each.standby(), each.has_breaker() ? to_text(each.breaker()) : "");
    require(line == *expected, "{} lists {}, not {}", told.name(), line, *expected);
    ++expected;
  }
}

void check_counts(const v1::Queue& told, const Queue& queue, std::size_t subscribers, Look look) {
  const std::string& name = told.name();
  require(told.settings().SerializeAsString() == queue.settings.SerializeAsString() &&
              told.paused() == queue.paused,
          "{} has other settings", name);
  require(told.subscribers() == subscribers, "{} miscounts its subscribers", name);
  std::int64_t messages = 0;
  for (const v1::State state : all_states) {
    const auto least = std::ranges::count_if(
        queue.copies, [&](const Copy& copy) { return must_be_in(state, copy, look); });
    const auto most = std::ranges::count_if(
        queue.copies, [&](const Copy& copy) { return may_be_in(state, copy, look); });
    const auto count = static_cast<std::int64_t>(count_of(told, state));
    require(least <= count && count <= most, "{} counts {} {}, not {} to {}", name, count,
            v1::State_Name(state), least, most);
    messages += count;
  }
  const Amount amount = queue.amount();
  require(messages == amount.messages && std::cmp_equal(told.bytes(), amount.bytes),
          "{} counts {} messages of {} bytes, not {} of {}", name, messages, told.bytes(),
          amount.messages, amount.bytes);
  const v1::QueueStats& stats = told.stats();
  require(stats.held_groups() == queue.held_groups.size(), "{} miscounts its held groups", name);
  require(stats.expired().total() == queue.meters.expired &&
              stats.dropped().total() == queue.meters.dropped,
          "{} miscounts what has expired or been dropped", name);
  check_age(told, queue, look.end);
}

void check_demand(const v1::Queue& told, std::pair<std::uint64_t, std::uint64_t> bounds) {
  const std::uint64_t demand = told.stats().demand();
  require(bounds.first <= demand && demand <= bounds.second, "{} has a demand of {}, not {} to {}",
          told.name(), demand, bounds.first, bounds.second);
}

std::uint64_t count_of(const v1::Queue& told, v1::State state) {
  return std::array{told.ready(), told.leased(), told.retrying(), told.delayed()}.at(state -
                                                                                     v1::READY);
}

void check_peek(const std::vector<Shown>& shown, v1::Filter filter, const Queue& before,
                const Queue& after, Look look) {
  const bool by_id = !filter.id().empty();
  if (!by_id && !filter.has_state()) {
    filter.set_state(v1::READY);
  }
  Changes changes(before, after);
  std::vector<const Copy*>& unseen = changes.unchanged;
  const auto newcomers = std::span(*after.entrants).subspan(before.entrant_count);
  const std::string& name = v1::State_Name(filter.state());
  const Copy* previous = nullptr;
  for (const Shown& each : shown) {
    const auto is_it = [&](const Copy* copy) { return each.is(*copy->publication); };
    const auto match = std::ranges::find_if(unseen, [&](const Copy* copy) {
      return is_it(copy) && copy->history == each.history && may_pass(filter, *copy, look) &&
             is_sighting_of(*copy, each.sighting, look);
    });
    if (match == unseen.end()) {
      require(std::ranges::any_of(changes.changed, is_it) ||
                  std::ranges::count(newcomers, each.id) != 0,
              "a peek at {} wrongly shows {} with {} attempts", name, each.label,
              each.history.attempts);
      continue;
    }
    const Copy& copy = **match;
    if (!before.may_lag(copy)) {
      require(previous == nullptr || in_order(filter.state(), *previous, copy),
              "a peek at {} shows {} out of order", name, each.label);
      previous = &copy;
    }
    if (!may_wander(before, copy, look)) {
      unseen.erase(match);
    }
  }
  for (const Copy* copy : unseen) {
    require(!must_pass(filter, *copy, look) ||
                (by_id ? !shown.empty() : may_wander(before, *copy, look)),
            "{} is missing from a peek at {}", copy->label(), name);
  }
}

void check_count(const google::protobuf::Message& told, const v1::Filter& filter,
                 const Queue& before, const Queue& after, Look look) {
  const auto* job = dynamic_cast<const v1::Job*>(&told);
  const auto* counted = dynamic_cast<const v1::CountMessagesResponse*>(&told);
  const std::uint64_t count = job != nullptr ? job->done() + job->skipped() : counted->messages();
  const Changes changes(before, after);
  // A message that moves may be counted again. The start may have met a few that were on their way.
  bool bounded = changes.changed.empty() && after.entrant_count == before.entrant_count;
  std::uint64_t least = 0;
  std::uint64_t most = 0;
  for (const Copy* copy : changes.unchanged) {
    const bool wanders = may_wander(before, *copy, look);
    bounded = bounded && !wanders && (!copy->due || look.quiet);
    least += !wanders && must_pass(filter, *copy, look) ? 1 : 0;
    most += may_pass(filter, *copy, look) ? 1 : 0;
  }
  require(least <= count && (count <= most || !bounded), "{} messages are counted, not {} to {}",
          count, least, most);
  if (counted != nullptr && bounded && least == most) {
    check_tallies(*counted, filter, before, look);
  }
}

void check_schedule(const v1::Schedule& told, const Schedule& schedule, const Now& now) {
  const auto time_of = [](bool given, const auto& time) {
    return given ? wire::from_proto(time) : core::never;
  };
  require(told.settings().SerializeAsString() == schedule.settings.SerializeAsString(),
          "schedule {} has other settings", told.name());
  require(told.ticks() == schedule.ticks &&
              time_of(told.has_last_time(), told.last_time()) ==
                  (schedule.ticks == 0 ? core::never : schedule.last) &&
              is_near(time_of(told.has_next_time(), told.next_time()),
                      schedule.settings.paused() ? core::never : schedule.due(now), now),
          "schedule {} should have {} ticks, or another last or next", told.name(), schedule.ticks);
  require(!told.has_error() || schedule.excused_until != Time(),
          "the tick of {} is refused with no cause", told.name());
}

void check_job(const v1::Job& told, const Job& job) {
  const v1::Job& asked = *job.asked;
  require(told.id() == asked.id() && told.kind() == asked.kind() && told.queue() == asked.queue() &&
              told.total() == asked.total() && told.status() == job.status &&
              job.least_done <= told.done() && told.done() <= job.most_done,
          "job {} should be {} with {} to {} done of {}", asked.id(),
          v1::Job::Status_Name(job.status), job.least_done, job.most_done, asked.total());
}

}  // namespace weir::simulation
