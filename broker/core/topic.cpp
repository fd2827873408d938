#include "broker/core/topic.h"

#include <algorithm>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core {

Result<Route> Route::parse(const v1::Binding& binding) {
  Route route{binding.queue(), binding.has_routing_key() ? binding.routing_key() : "#", {}};
  if (const auto checked = Patterns::check(route.pattern); !checked) {
    return pass_on(checked);
  }
  auto conditions = Condition::parse_all(binding.where());
  if (!conditions) {
    return pass_on(conditions);
  }
  route.conditions = std::move(*conditions);
  return route;
}

Topic::Topic(std::string name, std::uint64_t id, v1::TopicSettings settings)
    : name_(std::move(name)), id_(id), settings_(std::move(settings)) {}

Result<> Topic::check_room(const v1::Binding& binding) const {
  constexpr std::size_t max_bytes = 2 * wire::mib;
  if (lasting_bytes_ + binding.ByteSizeLong() > max_bytes) {
    return refuse(v1::INVALID_SETTING,
                  "the bindings of topic {} would take more than 2 MiB; unbind some, or use "
                  "another topic",
                  wire::quote(name_));
  }
  return {};
}

void Topic::bind(Route route, Bound bound) {
  bound.as_written.set_routing_key(route.pattern);
  if (bound.queue->temporary()) {
    ++listeners_;
  } else {
    lasting_bytes_ += bound.as_written.ByteSizeLong();
  }
  routes_.emplace(std::move(route), std::move(bound));
  patterns_.reset();
}

Topic::Bound Topic::unbind(const Route& route) {
  Bound bound = std::move(routes_.extract(route).mapped());
  if (bound.queue->temporary()) {
    --listeners_;
  } else {
    lasting_bytes_ -= bound.as_written.ByteSizeLong();
  }
  patterns_.reset();
  return bound;
}

std::vector<Route> Topic::routes_to(std::string_view queue) const {
  std::vector<Route> found;
  for (auto next = routes_.lower_bound({.queue = std::string(queue)});
       next != routes_.end() && next->first.queue == queue; ++next) {
    found.push_back(next->first);
  }
  return found;
}

void Topic::match(const wire::MessageView& message, std::vector<Queue*>& queues) {
  if (!patterns_) {
    patterns_.emplace();
    labelled_.clear();
    for (const auto& binding : routes_) {
      patterns_->add(binding.first.pattern, labelled_.size());
      labelled_.push_back(&binding);
    }
  }
  queues.clear();
  for (const std::size_t label : patterns_->match(message.routing_key)) {
    const auto& [route, bound] = *labelled_[label];
    if (all_hold(route.conditions, message)) {
      queues.push_back(bound.queue);
    }
  }
  std::ranges::sort(queues, {}, &Queue::id);
  queues.erase(std::unique(queues.begin(), queues.end()), queues.end());
}

v1::Topic Topic::describe(bool with_bindings) const {
  v1::Topic topic;
  topic.set_name(name_);
  *topic.mutable_settings() = settings_;
  topic.set_binding_count(static_cast<std::uint32_t>(routes_.size() - listeners_));
  topic.set_listeners(static_cast<std::uint32_t>(listeners_));
  if (with_bindings) {
    for (const auto& [route, bound] : routes_) {
      if (!bound.queue->temporary()) {
        *topic.add_bindings() = bound.as_written;
      }
    }
  }
  return topic;
}

}  // namespace weir::core
