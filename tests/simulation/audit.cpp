#include "tests/simulation/audit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tests/simulation/bucket.h"
#include "tests/simulation/mix.h"
#include "tests/simulation/views.h"

namespace weir::simulation {

Audit::Audit(runtime::Namespace& space, MemoryStore& store, Random& random, Now now)
    : space_(space), store_(store), random_(random), now_(now), id_(space.attach(*this)) {
  run_until_idle();
  // A redrive that waits for room looks again in any turn.
  run_until_idle();
}

void Audit::run_until_idle() {
  for (int steps = 0; space_.poll(now_) <= now_.time || store_.step(); ++steps) {
    require(steps < 100'000, "storage never goes quiet");
  }
  require(!space_.fatal_error(), "the namespace stopped: {}", space_.fatal_error().value_or(""));
}

core::Reply Audit::ask(const core::Command& command) {
  const std::uint64_t commits = store_.commits();
  require(space_.submit(id_, command, now_).has_value(), "the namespace does not serve");
  run_until_idle();
  // What a search reads takes memory, for which the lines of groups may be parked.
  const auto* look = std::get_if<v1::PeekRequest>(&command);
  const bool searches = look != nullptr ? !look->filter().id().empty()
                                        : std::holds_alternative<v1::CountMessagesRequest>(command);
  require(store_.commits() == commits || searches, "looking changes something stored");
  require(replies_.size() == 1, "a look has {} answers", replies_.size());
  if (const auto* error = std::get_if<v1::Error>(&replies_.front())) {
    require(false, "a look is refused: {}", error->message());
  }
  return std::move(std::exchange(replies_, {}).front());
}

template <typename Response>
Response Audit::get(const core::Command& command) {
  return dynamic_cast<const Response&>(*std::get<core::Response>(ask(command)));
}

std::vector<Shown> Audit::peek(const std::string& queue, const v1::Filter& filter) {
  v1::PeekRequest request;
  request.set_queue(queue);
  *request.mutable_filter() = filter;
  request.set_page_size(random_.one_of({3, 20, 1000}));
  std::vector<Shown> shown;
  do {
    const auto page = std::get<core::Delivered>(ask(request));
    require(page.deliveries.size() <= request.page_size(), "a peek's page is too long");
    require(shown.size() < 100'000, "a peek never ends");
    std::ranges::move(Shown::from(page), std::back_inserter(shown));
    request.set_page_token(page.next_page_token);
  } while (!request.page_token().empty());
  return shown;
}

void Audit::compare(const Model& model) {
  const State& state = model.state;
  const Look look{now_, now_.time, true};
  // What a search reads may let a waiting redrive go on.
  const bool jobs_run = std::ranges::any_of(
      state.jobs, [](const auto& each) { return each.second.status == v1::Job::RUNNING; });
  const auto list = get<v1::ListQueuesResponse>(v1::ListQueuesRequest());
  require(std::cmp_equal(list.queues_size(), state.queues.size()), "there are {} queues, not {}",
          list.queues_size(), state.queues.size());
  for (const v1::Queue& told : list.queues()) {
    if (told.temporary()) {
      continue;
    }
    require(state.queues.contains(told.name()), "queue {} should not exist", told.name());
    const Queue& queue = state.queues.at(told.name());
    check_counts(told, queue, model.subscribers(told.name()).size(), look);
    check_demand(told, model.demand_bounds(told.name()));
    compare(told, queue);
    if (!jobs_run && !queue.copies.empty()) {
      compare_selection(told.name(), queue);
    }
  }
  const auto jobs = get<v1::ListJobsResponse>(v1::ListJobsRequest());
  require(std::cmp_equal(jobs.jobs_size(), state.jobs.size()), "there are other jobs");
  for (const v1::Job& told : jobs.jobs()) {
    check_job(told, state.jobs.at(told.id()));
  }
  require(std::cmp_equal(get<v1::ListTopicsResponse>(v1::ListTopicsRequest()).topics_size(),
                         state.topics.size()),
          "there are other topics");
  for (const auto& [name, topic] : state.topics) {
    compare(name, topic);
  }
  compare_buckets(model);
  const auto schedules = get<v1::ListSchedulesResponse>(v1::ListSchedulesRequest());
  require(std::cmp_equal(schedules.schedules_size(), state.schedules.size()),
          "there are other schedules");
  for (const v1::Schedule& told : schedules.schedules()) {
    check_schedule(told, state.schedules.at(told.name()), now_);
  }
  std::map<std::string, std::string> circuits;
  const auto listed = get<v1::ListCircuitsResponse>(v1::ListCircuitsRequest());
  for (const v1::Breaker& told : listed.circuits()) {
    circuits[told.settings().circuit()] = to_text(told);
  }
  require(circuits == model.named_circuits(), "the circuits are {}, not {}", circuits,
          model.named_circuits());
}

void Audit::compare_buckets(const Model& model) {
  const Look look{now_, now_.time, true};
  const auto list = get<v1::ListBucketsResponse>(v1::ListBucketsRequest());
  require(std::cmp_equal(list.buckets_size(), model.state.buckets.size()),
          "there are other buckets");
  for (const v1::Bucket& told : list.buckets()) {
    const Bucket& bucket = model.state.buckets.at(told.name());
    check_bucket(told, bucket, model.watchers_of(told.name()), look);
    v1::ListEntriesRequest request;
    request.set_bucket(told.name());
    request.set_page_size(random_.one_of({2, 100}));
    do {
      const auto page = get<v1::ListEntriesResponse>(request);
      check_page(page, request, bucket, bucket, look);
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    for (const auto& [key, entry] : bucket.entries) {
      v1::GetEntryRequest get_entry;
      get_entry.set_bucket(told.name());
      get_entry.set_key(key);
      if (entry.lives(now_.time)) {
        check_found(ask(get_entry), entry, now_);
      }
    }
  }
}

void Audit::compare(const std::string& name, const Topic& topic) {
  v1::GetTopicRequest request;
  request.set_name(name);
  const auto told = get<v1::Topic>(request);
  std::multiset<Binding> bindings;
  for (const v1::Binding& binding : told.bindings()) {
    bindings.insert(Binding::from(binding));
  }
  require(told.settings().SerializeAsString() == topic.settings.SerializeAsString() &&
              std::ranges::equal(bindings, topic.bindings) &&
              told.listeners() == topic.listeners.size(),
          "topic {} has other settings, bindings or listeners", name);
}

void Audit::compare(const v1::Queue& told, const Queue& queue) {
  const Look look{now_, now_.time, true};
  v1::Filter filter;
  for (const v1::State state : all_states) {
    filter.set_state(state);
    const std::vector<Shown> shown = peek(told.name(), filter);
    check_peek(shown, filter, queue, queue, look);
    require(shown.size() == count_of(told, state), "a peek at {} disagrees with its counts",
            told.name());
  }
}

void Audit::compare_selection(const std::string& name, const Queue& queue) {
  v1::CountMessagesRequest request;
  request.set_queue(name);
  const v1::Filter& filter = *request.mutable_filter() = some_selection(random_, queue, now_);
  const std::uint64_t commits = store_.commits();
  const auto count = get<v1::CountMessagesResponse>(request);
  check_count(count, filter, queue, queue, {now_, now_.time, store_.commits() == commits});
  check_peek(peek(name, filter), filter, queue, queue, {now_, now_.time, true});
}

}  // namespace weir::simulation
