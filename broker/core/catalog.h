#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"
#include "broker/core/context.h"
#include "broker/core/originals.h"
#include "broker/core/queue.h"
#include "broker/core/topic.h"

namespace weir::core {

/// What a publish names. At most one of the two is set.
struct Destination {
  Queue* queue = nullptr;
  Topic* topic = nullptr;
  DedupRule dedup;

  explicit operator bool() const { return queue != nullptr || topic != nullptr; }
};

/// Which queues, topics and bindings exist, and the rules between them.
class Catalog {
 public:
  using Queues = std::map<std::string, Queue, std::less<>>;
  using Topics = std::map<std::string, Topic, std::less<>>;

  Catalog(Context& context, Breakers& breakers) : context_(context), breakers_(breakers) {}

  /// Takes the definitions and backlogs among the records read at start-up, in key order.
  void restore(const storage::Record& record);

  [[nodiscard]] Result<Queue*> create_queue(const std::string& name,
                                            const v1::QueueSettings& settings);
  [[nodiscard]] Result<> update_queue(Queue& queue, const v1::QueueSettings& changes);
  void set_paused(Queue& queue, bool paused);
  /// A temporary queue for one listener to the topic.
  [[nodiscard]] Result<Queue*> create_listener(Topic& topic, v1::Binding binding);
  void delete_queue(Queue& queue);
  /// Completes the moves that the queue has gathered, into its dead-letter queue too.
  void finish_moves(Queue& queue);
  /// Lets the transient queues that await the disk go on, if it has room for their dead letters.
  void resume_spills();

  [[nodiscard]] Result<Topic*> create_topic(const std::string& name,
                                            const v1::TopicSettings& settings);
  void delete_topic(Topic& topic);
  [[nodiscard]] Result<> bind(Topic& topic, const v1::Binding& binding);
  [[nodiscard]] Result<> unbind(Topic& topic, const v1::Binding& binding);

  /// These say what is wrong if there is no such thing.
  [[nodiscard]] Result<Queue*> queue(std::string_view name);
  [[nodiscard]] Result<Queue*> lasting_queue(std::string_view name);
  [[nodiscard]] Result<Topic*> topic(std::string_view name);
  [[nodiscard]] static tl::unexpected<v1::Error> not_found(std::string_view kind,
                                                           std::string_view name);

  /// These give null if there is no such thing.
  [[nodiscard]] Queue* find_queue(std::string_view name);
  [[nodiscard]] Queue* find_queue(QueueId id) const;
  [[nodiscard]] Topic* find_topic(std::string_view name);
  [[nodiscard]] Destination find_destination(std::string_view name);
  /// Also finds that of a deleted queue, until `forget_backlog`.
  [[nodiscard]] Backlog* find_backlog(QueueId id) const;
  void forget_backlog(QueueId id) { backlogs_.erase(id); }

  [[nodiscard]] Queues& queues() { return queues_; }
  [[nodiscard]] Topics& topics() { return topics_; }

  /// Ids are shared with buckets.
  [[nodiscard]] std::uint64_t take_id();
  [[nodiscard]] bool has_given(std::uint64_t id) const { return id < next_id_; }

 private:
  Backlog& add_backlog(QueueId id, Durability durability);
  Queue& add_queue(const std::string& name, QueueId id, const v1::QueueSettings& settings,
                   Durability durability);
  Queue& define_queue(const std::string& name, const v1::QueueSettings& settings);
  void save(const Queue& queue);
  /// Makes it if need be.
  [[nodiscard]] Queue& dead_letter_queue(const Queue& source);
  [[nodiscard]] bool has_room_to_spill() const;
  void remove_route(Topic& topic, const Route& route);
  [[nodiscard]] Result<> check_dead_letter(const std::string& name,
                                           const v1::QueueSettings& settings);
  /// Refuses to give the name to a topic, or a transient queue, if dead letters need better there.
  [[nodiscard]] Result<> check_not_needed(const std::string& name, bool as_topic);

  Context& context_;
  Breakers& breakers_;
  std::uint64_t next_id_ = 1;
  absl::flat_hash_map<QueueId, std::unique_ptr<Backlog>> backlogs_;
  Queues queues_;
  std::vector<QueueId> awaiting_disk_;
  absl::flat_hash_map<QueueId, Queue*> queue_of_;
  Topics topics_;
  /// Each queue's dead-letter queue and its own name.
  absl::btree_set<std::pair<std::string, std::string>> dead_letter_sources_;
};

}  // namespace weir::core
