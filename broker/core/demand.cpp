#include "broker/core/demand.h"

#include <algorithm>
#include <utility>

#include "broker/core/queue.h"

namespace weir::core {
namespace {

/// What a consumer with credit could be given, breakers aside.
std::uint64_t on_offer(const Queue& queue) {
  const Consumers& consumers = queue.consumers();
  const Backlog& backlog = queue.backlog();
  if (consumers.stopped() || backlog.lineup().short_of_groups()) {
    return 0;
  }
  const std::uint64_t gathered = consumers.gathering() ? backlog.groups().in_free_lines() : 0;
  return std::min(backlog.lineup().waiting() + gathered, consumers.allowance());
}

std::uint64_t divided_up(std::uint64_t amount, std::uint64_t parts) {
  return (amount + parts - 1) / parts;
}

bool is_working(const Consumer& consumer) {
  return consumer.is_subscribed() && !consumer.peers->on_standby(consumer) &&
         (consumer.breaker == nullptr || consumer.breaker->closed());
}

}  // namespace

std::uint64_t demand_of(const Queue& queue) {
  const Consumers& consumers = queue.consumers();
  bool any = false;
  bool closed = false;
  bool will_probe = false;
  const auto consider = [&](const Breaker* breaker) {
    any = true;
    closed = closed || breaker == nullptr || breaker->closed();
    will_probe = will_probe || (breaker != nullptr && !breaker->forced());
  };
  for (const auto& [id, consumer] : consumers.all()) {
    if (!consumer.broken()) {
      consider(consumer.breaker);
    }
  }
  if (!any) {
    consider(consumers.breakers().circuit(queue.settings().breaker().circuit()).value_or(nullptr));
  }
  const std::uint64_t leased = queue.backlog().leased();
  if (closed && !queue.settings().single_active()) {
    return leased + on_offer(queue);
  }
  // With no worker at all, nobody would take over or probe.
  return std::max<std::uint64_t>(leased, (closed || will_probe) && on_offer(queue) != 0 ? 1 : 0);
}

Time DemandReports::report(Context& context, const Queue& queue) {
  constexpr std::chrono::milliseconds least_gap{100};
  const Consumers& consumers = queue.consumers();
  if (consumers.followers_of_demand() == 0) {
    told_.clear();
    return never;
  }
  if (context.now.time < quiet_until_) {
    return quiet_until_;
  }
  quiet_until_ = context.now.time + least_gap;
  const std::uint64_t waiting = on_offer(queue);
  const std::uint64_t workers = std::ranges::count_if(
      consumers.all(), [](const auto& each) { return is_working(each.second); });
  const auto earlier = std::exchange(told_, {});
  for (const auto& [id, consumer] : consumers.all()) {
    if (!consumer.terms.follows_demand || !consumer.is_subscribed()) {
      continue;
    }
    const auto& batch = consumer.terms.batch;
    std::uint64_t demand = batch ? consumer.batches.size() : consumer.held;
    if (is_working(consumer)) {
      std::uint64_t work = divided_up(waiting, batch ? batch->size : 1);
      if (consumer.terms.gathers() && waiting != 0) {
        work = std::max<std::uint64_t>(work, queue.backlog().groups().free_lines());
      }
      demand += divided_up(work, workers);
    }
    told_.emplace(id, demand);
    if (const auto told = earlier.find(id); demand != (told == earlier.end() ? 0 : told->second)) {
      context.journal.answer_now(id, Demand{demand});
    }
  }
  return never;
}

}  // namespace weir::core
