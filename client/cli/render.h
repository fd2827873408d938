#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/portion.h"
#include "weir/bucket.h"
#include "weir/definitions.h"
#include "weir/jobs.h"
#include "weir/message.h"
#include "weir/request.h"
#include "weir/schedule.h"

/// The SDK's values as whole lines for standard output: for people, or a JSON object each.
namespace weir::cli {

void append_message(std::string& text, const Delivery& delivery, bool json);

[[nodiscard]] std::string render(const QueueInfo& queue, bool json);
[[nodiscard]] std::string render(const TopicInfo& topic, bool json);
[[nodiscard]] std::string render(const BreakerInfo& circuit, bool json);
[[nodiscard]] std::string render(const std::vector<BreakerInfo>& circuits, bool json);
[[nodiscard]] std::string render(const std::vector<QueueInfo>& queues, bool json);
[[nodiscard]] std::string render(const std::vector<TopicInfo>& topics, bool json);
[[nodiscard]] std::string render(const MessageCounts& counts, bool json);
[[nodiscard]] std::string render(const Job& job, bool json);
[[nodiscard]] std::string render(const std::vector<Job>& jobs, bool json);
[[nodiscard]] std::string render(const std::vector<std::string>& namespaces, bool json);
[[nodiscard]] std::string render(const ScheduleInfo& schedule, bool json);
[[nodiscard]] std::string render(const std::vector<ScheduleInfo>& schedules, bool json);
[[nodiscard]] std::string render(const BucketInfo& bucket, bool json);
[[nodiscard]] std::string render(const std::vector<BucketInfo>& buckets, bool json);
/// Unless in JSON, only its value, as `verbatim` gives it.
[[nodiscard]] std::string render(const Entry& entry, bool json);
[[nodiscard]] std::string render(const EntryPage& page, bool json);
[[nodiscard]] std::string render(const Change& change, bool with_value, bool json);

/// Always JSON.
[[nodiscard]] std::string render(const Gathered::Reply& reply);

/// Always JSON. `line` is the message's line of the input.
[[nodiscard]] std::string render_confirm(const Published& published,
                                         std::optional<std::uint64_t> line);

/// These two give a JSON object, with no line end.
[[nodiscard]] std::string format_in_batch(const Portion& batch, std::size_t index);
[[nodiscard]] std::string format_headers(const Headers& headers);

}  // namespace weir::cli
