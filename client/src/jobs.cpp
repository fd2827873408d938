#include "client/src/jobs.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "client/src/durations.h"
#include "client/src/enums.h"
#include "client/src/errors.h"
#include "proto/wire/text.h"

namespace weir::detail {
namespace {

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

Filter filter_of(const v1::Filter& proto) {
  Filter filter{.id = unless_empty(proto.id()),
                .reason = unless_empty(reason_name(proto.reason())),
                .source = unless_empty(proto.source()),
                .where = {proto.where().begin(), proto.where().end()},
                .message_group = unless_empty(proto.message_group())};
  if (proto.has_state()) {
    filter.state = enum_from_proto<State>(proto.state());
  }
  if (proto.has_error_type()) {
    filter.error_type = proto.error_type();
  }
  if (proto.has_since()) {
    filter.since = from_proto(proto.since());
  }
  if (proto.has_before()) {
    filter.before = from_proto(proto.before());
  }
  return filter;
}

}  // namespace

Result<v1::Filter> to_proto(const Filter& filter) {
  if (filter.id == "" || filter.source == "" || filter.message_group == "") {
    return fail(v1::INVALID_SETTING,
                "the filter has an empty id, source or message_group; give one, or leave it out");
  }
  v1::Filter proto;
  proto.set_id(filter.id.value_or(""));
  if (filter.state) {
    proto.set_state(enum_to_proto<v1::State>(*filter.state));
  }
  if (filter.reason) {
    v1::DeadLetter::Cause reason{};
    if (!v1::DeadLetter::Cause_Parse(absl::AsciiStrToUpper(*filter.reason), &reason)) {
      return fail(
          v1::INVALID_SETTING,
          fmt::format("reason is {}; give rejected, attempts_exhausted, operator or expired",
                      wire::quote(*filter.reason)));
    }
    proto.set_reason(reason);
  }
  if (filter.error_type) {
    proto.set_error_type(*filter.error_type);
  }
  proto.set_source(filter.source.value_or(""));
  if (filter.since) {
    *proto.mutable_since() = to_proto(*filter.since);
  }
  if (filter.before) {
    *proto.mutable_before() = to_proto(*filter.before);
  }
  proto.mutable_where()->Add(filter.where.begin(), filter.where.end());
  proto.set_message_group(filter.message_group.value_or(""));
  return proto;
}

v1::Rate to_proto(const Rate& rate) {
  v1::Rate proto;
  proto.set_count(rate.count);
  *proto.mutable_period() = to_proto(rate.period);
  return proto;
}

Rate from_proto(const v1::Rate& rate) {
  return {rate.count(), rate.has_period() ? from_proto(rate.period()) : Rate().period};
}

Job from_proto(const v1::Job& job) {
  return {.id = job.id(),
          .kind = enum_from_proto<Job::Kind>(job.kind()),
          .queue = job.queue(),
          .filter = filter_of(job.filter()),
          .rate = from_proto(job.rate()),
          .status = enum_from_proto<Job::Status>(job.status()),
          .total = job.total(),
          .done = job.done(),
          .skipped = job.skipped(),
          .note = job.note(),
          .start_time = from_proto(job.start_time())};
}

MessageCounts from_proto(const v1::CountMessagesResponse& counts) {
  MessageCounts all{.messages = counts.messages()};
  for (const auto& tally : counts.tallies()) {
    all.tallies.push_back(
        {tally.source(), reason_name(tally.reason()), tally.error_type(), tally.messages()});
  }
  return all;
}

}  // namespace weir::detail
