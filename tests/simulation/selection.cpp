#include "tests/simulation/selection.h"

#include <algorithm>

#include "broker/core/id_text.h"
#include "tests/simulation/routing.h"

namespace weir::simulation {

bool may_be_in(v1::State state, const Copy& copy, Look look) {
  switch (state) {
    case v1::READY:
      return copy.may_be_ready(look.end);
    case v1::RETRYING:
      return copy.due && (!look.quiet || copy.due->latest > look.start.time);
    case v1::DELAYED:
      return copy.delayed_until.has_value();
    default:
      return copy.lease.has_value();
  }
}

bool must_be_in(v1::State state, const Copy& copy, Look look) {
  return std::ranges::none_of(
      all_states, [&](v1::State other) { return other != state && may_be_in(other, copy, look); });
}

bool may_pass(const v1::Filter& filter, const Copy& copy, Look look) {
  const v1::Message& message = *copy.publication->message;
  const Time arrived = look.start.to_wall(copy.arrived);
  return (!filter.has_state() || may_be_in(filter.state(), copy, look)) &&
         (filter.id().empty() || core::IdText().of(copy.publication->id) == filter.id()) &&
         (!filter.has_reason() || copy.history.cause == filter.reason()) &&
         (!filter.has_error_type() ||
          (!copy.history.last_error.empty() && copy.history.error_type() == filter.error_type())) &&
         (filter.source().empty() || copy.history.source == filter.source()) &&
         (!filter.has_since() || arrived >= wire::from_proto(filter.since())) &&
         (!filter.has_before() || arrived < wire::from_proto(filter.before())) &&
         (filter.message_group().empty() || message.message_group() == filter.message_group()) &&
         std::ranges::all_of(filter.where(), [&](const std::string& text) {
           return conditions().at(text)(message);
         });
}

bool must_pass(const v1::Filter& filter, const Copy& copy, Look look) {
  return may_pass(filter, copy, look) &&
         (!filter.has_state() || must_be_in(filter.state(), copy, look));
}

}  // namespace weir::simulation
