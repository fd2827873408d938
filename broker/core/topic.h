#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/condition.h"
#include "broker/core/patterns.h"
#include "broker/core/queue.h"
#include "broker/core/types.h"
#include "proto/wire/message.h"

namespace weir::core {

/// A checked `v1::Binding`, in a form that is equal for two spellings of the same one.
struct Route {
  std::string queue;
  std::string pattern;
  std::vector<Condition> conditions;

  [[nodiscard]] static Result<Route> parse(const v1::Binding& binding);
  friend auto operator<=>(const Route&, const Route&) = default;
};

/// Says which queues get a message.
class Topic {
 public:
  struct Bound {
    /// Of its stored record. A listener has none.
    std::uint64_t id = 0;
    Queue* queue = nullptr;
    v1::Binding as_written;
  };

  Topic(std::string name, std::uint64_t id, v1::TopicSettings settings);

  [[nodiscard]] bool has(const Route& route) const { return routes_.contains(route); }
  /// Refuses a lasting binding that would make the topic's description too large to send.
  [[nodiscard]] Result<> check_room(const v1::Binding& binding) const;
  void bind(Route route, Bound bound);
  Bound unbind(const Route& route);
  [[nodiscard]] std::vector<Route> routes_to(std::string_view queue) const;

  /// Fills `queues` with those that have a matching binding, each once, in order of id.
  void match(const wire::MessageView& message, std::vector<Queue*>& queues);

  [[nodiscard]] v1::Topic describe(bool with_bindings) const;
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const v1::TopicSettings& settings() const { return settings_; }
  [[nodiscard]] const std::map<Route, Bound>& routes() const { return routes_; }
  [[nodiscard]] bool has_lasting_bindings() const { return routes_.size() > listeners_; }

 private:
  const std::string name_;
  const std::uint64_t id_;
  const v1::TopicSettings settings_;
  std::map<Route, Bound> routes_;
  std::size_t listeners_ = 0;
  std::size_t lasting_bytes_ = 0;

  /// Built when first needed after a change. Its labels index `labelled_`.
  std::optional<Patterns> patterns_;
  std::vector<const std::pair<const Route, Bound>*> labelled_;
};

}  // namespace weir::core
