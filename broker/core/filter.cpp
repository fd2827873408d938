#include "broker/core/filter.h"

#include <utility>

#include "broker/core/checks.h"
#include "broker/core/id_text.h"
#include "proto/wire/text.h"

namespace weir::core {

Result<Filter> Filter::parse(const v1::Filter& given, const Now& now) {
  constexpr v1::Reason invalid = v1::INVALID_REQUEST;
  // A condition that was passed over would let a purge take more than was meant.
  if (const auto& unknown = v1::Filter::GetReflection()->GetUnknownFields(given);
      !unknown.empty()) {
    return refuse(invalid, "field {} of the filter is unknown to this version of Weir",
                  unknown.field(0).number());
  }
  if (given.has_state() && (given.state() < v1::READY || !v1::State_IsValid(given.state()))) {
    return refuse(invalid, "state must be READY, LEASED, RETRYING or DELAYED");
  }
  if (given.has_reason() && (given.reason() < v1::DeadLetter::REJECTED ||
                             !v1::DeadLetter::Cause_IsValid(given.reason()))) {
    return refuse(invalid, "reason must be REJECTED, ATTEMPTS_EXHAUSTED, OPERATOR or EXPIRED");
  }
  Filter filter;
  filter.given_ = given;
  filter.id_ = IdText::parse(given.id());
  if (!given.id().empty() && !filter.id_) {
    return not_an_id(given.id());
  }
  if (given.has_since()) {
    filter.since_ = now.from_wall(wire::from_proto(given.since()));
  }
  if (given.has_before()) {
    filter.before_ = now.from_wall(wire::from_proto(given.before()));
  }
  Checks checks(invalid);
  checks.text("error_type", given.error_type(), wire::max_error_type_bytes);
  checks.text("source", given.source(), wire::max_property_bytes);
  checks.text("message_group", given.message_group(), wire::max_property_bytes);
  filter.conditions_ = checks.take(Condition::parse_all(given.where()));
  return checks.give(std::move(filter));
}

bool Filter::covers(LaneKind lane) const {
  switch (given_.state()) {
    case v1::READY:
      return lane == LaneKind::ready || lane == LaneKind::parked;
    case v1::LEASED:
      return lane == LaneKind::ready;
    case v1::RETRYING:
      return lane == LaneKind::retrying;
    case v1::DELAYED:
      return lane == LaneKind::delayed;
    default:
      return true;
  }
}

bool Filter::covers(const Reference& reference) const {
  return covers(reference.lane) && since_ <= reference.arrived && reference.arrived < before_ &&
         (!id_ || (reference.first_id <= *id_ && *id_ <= reference.first_id + UINT16_MAX));
}

bool Filter::passes(const Reference& reference, const Entry& entry) const {
  const auto& history = entry.history ? *entry.history : stored::History::default_instance();
  return entry.state != Entry::State::gone && (!id_ || reference.id_of(entry) == *id_) &&
         (!given_.has_state() || reference.state_of(entry) == given_.state()) &&
         (!given_.has_reason() || history.dead_letter().reason() == given_.reason()) &&
         (!given_.has_error_type() ||
          (history.has_last_error() && history.last_error().type() == given_.error_type())) &&
         (given_.source().empty() || history.dead_letter().source() == given_.source());
}

bool Filter::passes(std::string_view encoded) const {
  wire::MessageView message;
  return wire::parse_message(encoded, message) && all_hold(conditions_, message) &&
         (given_.message_group().empty() || message.message_group == given_.message_group());
}

Sighting sighting_of(const Reference& reference, const Entry& entry, const Now& now) {
  const v1::State state = reference.state_of(entry);
  const bool waits = state == v1::DELAYED || state == v1::RETRYING;
  return {state, waits ? now.to_wall(time_at(reference.place.order)) : never,
          entry.expires == never ? never : now.to_wall(entry.expires)};
}

}  // namespace weir::core
