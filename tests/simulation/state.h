#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/core/commands.h"

/// The reference model's data.
namespace weir::simulation {

using core::CallerId;
using core::Duration;
using core::Now;
using core::Time;

/// Counts the changes that must be stored. Zero stands for none.
using Revision = std::uint64_t;

/// One sending of one message. The broker may refuse it for reasons of its own, and says so only
/// later or never, so the model queues it at once and every snapshot shares its fate.
struct Publication {
  enum class Fate : std::uint8_t { unsure, stored, not_stored };

  std::string encoded;
  std::string label;
  std::uint64_t size = 0;
  /// No two commands have the same, which tells a message from its resend.
  Time time;
  Revision revision = 0;
  Fate fate = Fate::unsure;
  std::optional<core::MessageId> id;
  /// A restart took it, so a resend may be stored afresh.
  bool lost = false;
  /// A later message was delivered while its fate was unsure.
  bool overtaken = false;

  [[nodiscard]] bool stored() const { return fate == Fate::stored; }
};
using PublicationPtr = std::shared_ptr<Publication>;

struct History {
  std::uint32_t attempts = 0;
  std::string last_error;
  std::string dead_letter;
  /// Failures that spent no attempt, because of a breaker.
  std::uint32_t excused = 0;
  /// Among others, since its last nack.
  std::uint32_t abandonments = 0;

  [[nodiscard]] std::uint32_t failures() const { return attempts + excused; }
  [[nodiscard]] bool suspect() const { return abandonments >= 2; }
  friend bool operator==(const History&, const History&) = default;
};

[[nodiscard]] std::string to_text(const v1::Failure& error);
[[nodiscard]] std::string to_text(const v1::DeadLetter& letter);

/// One message in one queue.
struct Copy {
  struct Lease {
    CallerId holder{};
    Time ends;
    /// The number of the frame that delivered it.
    std::uint64_t frame = 0;
  };
  /// Jitter leaves the broker a choice.
  struct Due {
    Time earliest;
    Time latest;
  };

  PublicationPtr publication;
  /// Equal for messages that came at once, whose order is not promised.
  std::uint64_t position = 0;
  History history;
  Revision revision = 0;
  Time arrived;
  /// Unique to this copy in its present state.
  std::uint64_t version = 0;
  std::optional<Lease> lease;
  /// Set from a nack until the next delivery.
  std::optional<Due> due;
  /// The one receipt that may still ack it, if any.
  std::string receipt;
  /// Unique to this copy until it is nacked or leaves its queue.
  std::uint64_t stay = 0;
  /// Nobody has had it since the last restart. Leases are not stored, so any receipt of this stay
  /// is then good.
  bool unclaimed = false;
  /// When it last failed, counted as frames are, until something from a later frame is acked.
  std::optional<std::uint64_t> failed_at;

  [[nodiscard]] bool may_be_ready(Time now) const {
    return !lease && (!due || due->earliest <= now);
  }
  [[nodiscard]] bool must_be_ready(Time now) const {
    return publication->stored() && !lease && (!due || due->latest <= now);
  }
};

struct Queue {
  /// Tells it from an earlier queue of the same name.
  std::uint64_t number = 0;
  v1::QueueSettings settings;
  bool temporary = false;
  /// In order of position.
  std::vector<Copy> copies;
  std::uint64_t dead_letters_taken = 0;
  std::uint64_t retries = 0;
  /// Some of its messages may be on disk only.
  bool paged = false;
  /// After a load it surely delivers nothing before the first, and may not before the second.
  Time held_until;
  Time may_be_held_until;
  /// A temporary queue's drops: those that deliveries have shown, those that a late ack may have
  /// hidden, and those that its listener was told of.
  std::uint64_t drops_shown = 0;
  std::uint64_t drops_possible = 0;
  std::uint64_t drops_told = 0;

  [[nodiscard]] bool persistent() const { return !settings.transient(); }
};

struct Binding {
  std::string queue;
  std::string pattern;
  std::multiset<std::string> where;

  [[nodiscard]] static Binding from(const v1::Binding& binding);
  friend auto operator<=>(const Binding&, const Binding&) = default;
};

struct Topic {
  v1::TopicSettings settings;
  std::set<Binding> bindings;
  std::set<Binding> listeners;
};

struct State {
  std::map<std::string, Queue> queues;
  std::map<std::string, Topic> topics;
  /// The circuits that an operator holds, and whether open.
  std::map<std::string, bool> forced;
  Revision revision = 0;
  /// That of the latest change to which queues, topics and bindings exist.
  Revision definitions = 0;

  /// What is left of it after a restart.
  [[nodiscard]] State restarted() const;
  void forget_refused();
};

/// A message as the broker delivers it or shows it in a peek.
struct Shown {
  std::string encoded;
  std::string label;
  Time published;
  core::MessageId id;
  History history;
  std::string receipt;

  [[nodiscard]] static std::vector<Shown> from(const core::Delivered& frame);
  [[nodiscard]] bool is(const Publication& publication) const {
    return published == publication.time && encoded == publication.encoded;
  }
  /// Being shown proves that it was stored, and with which id.
  void prove(Publication& publication) const;
};

}  // namespace weir::simulation
