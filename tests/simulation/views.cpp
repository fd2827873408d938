#include "tests/simulation/views.h"

#include <algorithm>
#include <set>

#include "tests/simulation/circuit.h"
#include "tests/simulation/trace.h"

namespace weir::simulation {
namespace {

bool may_be_in(v1::State state, const Copy& copy, Look look) {
  if (state == v1::READY) {
    return copy.may_be_ready(look.end);
  }
  if (state == v1::RETRYING) {
    return copy.due && (!look.quiet || copy.due->latest > look.start.time);
  }
  return copy.lease.has_value();
}

bool must_be_in(v1::State state, const Copy& copy, Look look) {
  return std::ranges::none_of(std::array{v1::READY, v1::LEASED, v1::RETRYING}, [&](auto other) {
    return other != state && may_be_in(other, copy, look);
  });
}

bool in_order(v1::State state, const Copy& first, const Copy& second) {
  return state == v1::RETRYING ? first.due->earliest <= second.due->latest
                               : first.position <= second.position;
}

void check_age(const v1::Queue& told, const Queue& queue, Time now) {
  // With more times of arrival than this among its retries, a queue rounds them.
  constexpr std::uint64_t most_exact_retries = 64;
  Time oldest = core::never;
  for (const Copy& copy : queue.copies) {
    oldest = copy.publication->stored() ? std::min(oldest, copy.arrived) : oldest;
  }
  require(told.stats().has_oldest_age() == (oldest != core::never),
          "{} has an oldest_age but no message, or the reverse", told.name());
  if (oldest == core::never) {
    return;
  }
  const bool exact = (!queue.paged || !queue.persistent()) && queue.retries <= most_exact_retries;
  const Duration age = wire::from_proto(told.stats().oldest_age());
  require(exact ? age == now - oldest : age >= now - oldest,
          "{} has an oldest_age of {} us, and a message of {} us", told.name(), age.count(),
          (now - oldest).count());
}

}  // namespace

std::string subscriber_line(const std::string& id, std::uint32_t prefetch, std::size_t leased,
                            bool silent, const std::string& breaker) {
  return fmt::format("'{}' with {} of {}{}; {}", id, leased, prefetch, silent ? ", silent" : "",
                     breaker);
}

void check_subscribers(const v1::Queue& told, const std::vector<std::string>& lines) {
  require(std::cmp_equal(told.stats().subscribers_size(), lines.size()),
          "{} lists other subscribers", told.name());
  auto expected = lines.begin();
  for (const v1::Subscriber& each : told.stats().subscribers()) {
    const std::string line =
        subscriber_line(each.subscriber_id(), each.prefetch(), each.leased(), each.silent(),
                        each.has_breaker() ? to_text(each.breaker()) : "");
    require(line == *expected, "{} lists {}, not {}", told.name(), line, *expected);
    ++expected;
  }
}

void check_counts(const v1::Queue& told, const Queue& queue, std::size_t subscribers, Look look) {
  require(told.settings().SerializeAsString() == queue.settings.SerializeAsString(),
          "{} has other settings", told.name());
  require(told.subscribers() == subscribers, "{} miscounts its subscribers", told.name());
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::map<v1::State, std::uint64_t> least;
  for (const Copy& copy : queue.copies) {
    if (copy.publication->stored()) {
      ++messages;
      bytes += copy.publication->size;
      for (const v1::State state : {v1::READY, v1::LEASED, v1::RETRYING}) {
        least[state] += must_be_in(state, copy, look) ? 1 : 0;
      }
    }
  }
  require(told.ready() + told.leased() + told.retrying() == messages && told.bytes() == bytes &&
              told.leased() == least[v1::LEASED] && told.ready() >= least[v1::READY] &&
              told.retrying() >= least[v1::RETRYING],
          "{} counts {} ready, {} leased, {} retrying and {} bytes; it has {} messages, at least "
          "{}, {} and {}, and {} bytes",
          told.name(), told.ready(), told.leased(), told.retrying(), told.bytes(), messages,
          least[v1::READY], least[v1::LEASED], least[v1::RETRYING], bytes);
  check_age(told, queue, look.end);
}

void check_peek(const std::vector<Shown>& shown, v1::State state, const Queue& before,
                const Queue& after, Look look) {
  std::set<std::uint64_t> versions;
  for (const Copy& copy : after.copies) {
    versions.insert(copy.version);
  }
  std::vector<const Copy*> unchanged;
  std::vector<const Copy*> changed;
  for (const Copy& copy : before.copies) {
    if (copy.publication->stored()) {
      (versions.contains(copy.version) ? unchanged : changed).push_back(&copy);
    }
  }

  const std::string& name = v1::State_Name(state);
  const Copy* previous = nullptr;
  for (const Shown& each : shown) {
    const auto is_it = [&](const Copy* copy) { return each.is(*copy->publication); };
    const auto match = std::ranges::find_if(unchanged, [&](const Copy* copy) {
      return is_it(copy) && copy->history == each.history && may_be_in(state, *copy, look);
    });
    if (match == unchanged.end()) {
      require(std::ranges::any_of(changed, is_it) || each.published > look.start.wall ||
                  (!each.history.dead_letter.empty() &&
                   after.dead_letters_taken != before.dead_letters_taken),
              "a peek wrongly shows {} as {} with {} attempts", each.label, name,
              each.history.attempts);
      continue;
    }
    each.prove(*(*match)->publication);
    require(previous == nullptr || in_order(state, *previous, **match),
            "a peek at {} shows {} out of order", name, each.label);
    previous = *match;
    unchanged.erase(match);
  }
  for (const Copy* copy : unchanged) {
    require(!must_be_in(state, *copy, look), "{} is missing from a peek at {}",
            copy->publication->label, name);
  }
}

}  // namespace weir::simulation
