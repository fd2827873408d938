#include "tests/simulation/routing.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <span>
#include <vector>

namespace weir::simulation {
namespace {

bool words_match(std::span<const std::string> pattern, std::span<const std::string> key) {
  if (pattern.empty()) {
    return key.empty();
  }
  if (pattern.front() == "#") {
    return words_match(pattern.subspan(1), key) ||
           (!key.empty() && words_match(pattern, key.subspan(1)));
  }
  return !key.empty() && (pattern.front() == "*" || pattern.front() == key.front()) &&
         words_match(pattern.subspan(1), key.subspan(1));
}

std::set<std::string> matching(const std::set<Binding>& bindings, const v1::Message& message) {
  const std::vector<std::string> key = absl::StrSplit(message.routing_key(), '.');
  std::set<std::string> queues;
  for (const Binding& binding : bindings) {
    const std::vector<std::string> pattern = absl::StrSplit(binding.pattern, '.');
    if (words_match(pattern, key) && std::ranges::all_of(binding.where, [&](const auto& text) {
          return conditions().at(text)(message);
        })) {
      queues.insert(binding.queue);
    }
  }
  return queues;
}

const std::string& colour(const v1::Message& message) {
  return message.headers().at("colour");
}

bool has_weight(const v1::Message& message) {
  return message.headers().contains("weight");
}

int weight(const v1::Message& message) {
  return std::stoi(message.headers().at("weight"));
}

}  // namespace

const std::map<std::string, std::function<bool(const v1::Message&)>>& conditions() {
  using M = const v1::Message&;
  static const std::map<std::string, std::function<bool(M)>> all{
      {"colour=red", [](M m) { return colour(m) == "red"; }},
      {"colour!=red", [](M m) { return colour(m) != "red"; }},
      {"colour^=gre", [](M m) { return colour(m).starts_with("gre"); }},
      {"colour in (red, grey)", [](M m) { return colour(m) == "red" || colour(m) == "grey"; }},
      {"colour not in (green)", [](M m) { return colour(m) != "green"; }},
      {"weight exists", has_weight},
      {"weight<10", [](M m) { return has_weight(m) && weight(m) < 10; }},
      {"weight>=9", [](M m) { return has_weight(m) && weight(m) >= 9; }},
  };
  return all;
}

tl::expected<std::set<std::string>, v1::Reason> route(const State& state,
                                                      const std::string& destination,
                                                      const v1::Message& message) {
  if (state.queues.contains(destination)) {
    return std::set{destination};
  }
  if (destination.starts_with(wire::reply_prefix)) {
    return {};
  }
  if (!state.topics.contains(destination)) {
    return tl::unexpected(v1::NAME_NOT_FOUND);
  }
  const Topic& topic = state.topics.at(destination);
  std::set<std::string> queues = matching(topic.bindings, message);
  std::set<std::string> listeners = matching(topic.listeners, message);
  const bool routed = !queues.empty() || (topic.bindings.empty() && !listeners.empty());
  if (!routed && topic.settings.unrouted() != v1::TopicSettings::DROP) {
    if (!state.queues.contains(topic.settings.unrouted_queue())) {
      return tl::unexpected(v1::UNROUTED);
    }
    queues.insert(topic.settings.unrouted_queue());
  }
  queues.merge(listeners);
  return queues;
}

}  // namespace weir::simulation
