#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/simulation/selection.h"

/// Checks what the broker says of a queue against the model's queue.
namespace weir::simulation {

/// Whether a wall time that is shown stands for that time of the broker's own.
[[nodiscard]] bool is_near(Time shown, Time own, const Now& now);

[[nodiscard]] std::uint64_t count_of(const v1::Queue& told, v1::State state);
void check_counts(const v1::Queue& told, const Queue& queue, std::size_t subscribers, Look look);
void check_demand(const v1::Queue& told, std::pair<std::uint64_t, std::uint64_t> bounds);

[[nodiscard]] std::string subscriber_line(const std::string& id, std::uint32_t prefetch,
                                          std::size_t leased, bool silent, bool standby,
                                          const std::string& breaker);
void check_subscribers(const v1::Queue& told, const std::vector<std::string>& lines);

/// `shown` is all the pages of one peek, between which the queue went from `before` to `after`.
/// Messages that did not change meanwhile must be shown exactly.
void check_peek(const std::vector<Shown>& shown, v1::Filter filter, const Queue& before,
                const Queue& after, Look look);
/// The same for the answer to a count or a dry run.
void check_count(const google::protobuf::Message& told, const v1::Filter& filter,
                 const Queue& before, const Queue& after, Look look);

void check_schedule(const v1::Schedule& told, const Schedule& schedule, const Now& now);
void check_job(const v1::Job& told, const Job& job);

}  // namespace weir::simulation
