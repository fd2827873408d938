#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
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

/// One message as it was published.
struct Publication {
  std::string encoded;
  /// Empty if it cannot be parsed.
  std::optional<v1::Message> message;
  std::string label;
  std::uint64_t size = 0;
  Time time;
  core::MessageId id;
  core::Publish::Kind kind = core::Publish::Kind::plain;

  [[nodiscard]] static Publication from(std::string_view encoded, Time wall);
};
using PublicationPtr = std::shared_ptr<const Publication>;

struct History {
  std::uint32_t attempts = 0;
  std::string last_error;
  std::string dead_letter;
  /// Failures that spent no attempt, because of a breaker.
  std::uint32_t excused = 0;
  /// Among others, since its last nack.
  std::uint32_t abandonments = 0;
  /// Of its dead letter.
  std::string source;
  v1::DeadLetter::Cause cause{};
  bool request = false;

  [[nodiscard]] static History from(const core::HistoryPtr& history);
  [[nodiscard]] std::string error_type() const {
    return last_error.substr(0, last_error.find(':'));
  }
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
  History history;
  std::uint32_t priority = 0;
  std::string group;
  std::optional<Time> delayed_until;
  Time expires = core::never;
  Revision revision = 0;

  /// By the counter: when it came into its queue, and when it last took the tail.
  std::uint64_t entered = 0;
  std::uint64_t position = 0;
  /// The broker's turn, and the time, in which it last took the tail.
  std::uint64_t wave = 0;
  Time arrived;
  /// When a lease on it last began or ended, by the counter.
  std::uint64_t last_held = 0;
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
  /// A restart has put another of its group ahead of it, so those receipts may be void after all.
  bool displaced = false;
  /// When it last failed, counted as frames are, until something from a later frame is acked.
  std::optional<std::uint64_t> failed_at;

  [[nodiscard]] const std::string& label() const { return publication->label; }
  [[nodiscard]] bool is_dead_letter() const { return !history.source.empty(); }
  [[nodiscard]] bool may_be_ready(Time now) const {
    return !lease && !delayed_until && (!due || due->earliest <= now);
  }
  [[nodiscard]] bool must_be_ready(Time now) const {
    return may_be_ready(now) && (!due || due->latest <= now);
  }
  /// Whether it surely keeps the rest of its group waiting.
  [[nodiscard]] bool occupies_group(Time now) const {
    return lease || (due && due->earliest > now);
  }
  /// Dead letters have no promised order among the messages that came in the same turn.
  [[nodiscard]] bool surely_ahead_of(const Copy& other) const;
  /// One order that the broker may have chosen.
  [[nodiscard]] auto rank() const { return std::pair(~priority, position); }
};

struct Amount {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;

  [[nodiscard]] static Amount of(const Publication& publication) {
    return {1, static_cast<std::int64_t>(publication.size)};
  }
  Amount operator+(Amount other) const { return {messages + other.messages, bytes + other.bytes}; }
  Amount operator-(Amount other) const { return {messages - other.messages, bytes - other.bytes}; }
};

/// A message that later ones may duplicate.
struct Original {
  core::MessageId id;
  Time expires;
  Revision revision = 0;
};
/// By the hash of a dedup id or a body.
using Originals = std::map<std::size_t, Original>;

struct Queue {
  /// A group waits for this dead letter, which had this place.
  struct Hold {
    core::MessageId id;
    std::uint64_t position = 0;
    std::uint64_t wave = 0;
  };
  /// Since the last restart.
  struct Meters {
    std::uint64_t expired = 0;
    std::uint64_t dropped = 0;
    std::uint64_t drops_told = 0;
  };

  /// Tells it from an earlier queue of the same name.
  std::uint64_t number = 0;
  v1::QueueSettings settings;
  bool temporary = false;
  bool paused = false;
  std::vector<Copy> copies;
  std::map<std::string, std::vector<Hold>> held_groups;
  Originals originals;
  Meters meters;
  /// When its rate limit last changed, by the counter.
  std::uint64_t rate_changed = 0;
  /// The id of each message that ever came in, shared with its snapshots, and how many had by now.
  std::shared_ptr<std::vector<core::MessageId>> entrants =
      std::make_shared<std::vector<core::MessageId>>();
  std::size_t entrant_count = 0;
  /// At how many different times messages have taken its tail, and the latest.
  std::uint64_t arrival_times = 0;
  Time last_arrival;
  /// Some of its messages may be on disk only.
  bool paged = false;
  /// It has had batches by group, so even a group that is free may be under way.
  bool gathered = false;
  /// It has lost a ready message since its last batch began, so one that was full may be no longer.
  bool thinned = false;
  /// After a load it surely delivers nothing before the first, and may not before the second.
  Time held_until;
  Time may_be_held_until;

  [[nodiscard]] bool persistent() const { return !settings.transient(); }
  [[nodiscard]] bool drops_oldest() const {
    return settings.when_full() == v1::QueueSettings::DROP_OLDEST;
  }
  [[nodiscard]] bool holds_groups() const {
    return settings.on_dead_letter() == v1::QueueSettings::HOLD_GROUP;
  }
  /// With more times of arrival than this, it rounds them.
  [[nodiscard]] bool has_exact_age() const { return arrival_times <= 64; }
  [[nodiscard]] Amount amount() const;
  [[nodiscard]] bool is_too_much(Amount amount) const;
  /// Whether its group is held, or another of it is retrying, or leased but not by that `frame`.
  [[nodiscard]] bool group_is_busy(const Copy& copy, Time now, std::uint64_t frame = 0) const;
  /// Whether no other of its group, if it has one, waits ahead of it.
  [[nodiscard]] bool leads_group(const Copy& copy) const;
  [[nodiscard]] bool group_is_surely_free(const Copy& copy, Time now) const;
  /// Whether its group surely lets it be delivered, whatever jitter the broker chose.
  [[nodiscard]] bool is_next_of_group(const Copy& copy, Time now) const {
    return leads_group(copy) && group_is_surely_free(copy, now);
  }
  /// It may be parked, or wait for a commit of its group, while later messages go ahead.
  [[nodiscard]] bool may_lag(const Copy& copy) const {
    return persistent() && !copy.group.empty() && !copy.lease;
  }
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
  Originals originals;
};

struct Job {
  /// As it began.
  std::shared_ptr<const v1::Job> asked;
  v1::Job::Status status = v1::Job::RUNNING;
  /// When it began, by the counter and by the definitions.
  std::uint64_t cutoff = 0;
  Revision definitions = 0;
  /// They differ by the messages that another job could have taken too.
  std::uint64_t least_done = 0;
  std::uint64_t most_done = 0;

  [[nodiscard]] bool runs_on(const std::string& queue) const {
    return status == v1::Job::RUNNING && asked->queue() == queue;
  }
  [[nodiscard]] bool purges_everything() const {
    return asked->kind() == v1::Job::PURGE && asked->filter().ByteSizeLong() == 0;
  }
};

/// The latest write to one key.
struct Entry {
  /// Null if it was erased.
  std::shared_ptr<const std::string> value;
  /// The broker's number for the write.
  std::uint64_t revision = 0;
  Time expires = core::never;
  /// What must be durable before anybody is shown it.
  Revision needs = 0;

  [[nodiscard]] bool lives(Time now) const { return value && expires > now; }
};

struct Bucket {
  /// Tells it from an earlier bucket of the same name.
  std::uint64_t number = 0;
  v1::BucketSettings settings;
  std::map<std::string, Entry> entries;

  [[nodiscard]] Entry find(const std::string& key) const {
    return entries.contains(key) ? entries.at(key) : Entry();
  }
};

struct Schedule {
  v1::ScheduleSettings settings;
  /// In wall time for a cron expression.
  Time next;
  Time last;
  std::uint64_t ticks = 0;
  /// That of its latest change.
  Revision revision = 0;
  /// Its tick may have been refused, and then need not be tried again before this.
  Time excused_until;

  [[nodiscard]] Time due(const Now& now) const {
    return settings.has_cron() ? now.from_wall(next) : next;
  }
  [[nodiscard]] bool is_due(const Now& now) const {
    return !settings.paused() && due(now) <= now.time;
  }
};

struct State {
  std::map<std::string, Queue> queues;
  std::map<std::string, Topic> topics;
  /// The circuits that an operator holds, and whether open.
  std::map<std::string, bool> forced;
  std::map<std::string, Job> jobs;
  std::map<std::string, Bucket> buckets;
  std::map<std::string, Schedule> schedules;
  /// Gives positions, versions and the numbers of queues and frames.
  std::uint64_t counter = 0;
  Revision revision = 0;
  /// That of the latest change to which queues, topics, bindings and buckets exist.
  Revision definitions = 0;

  /// What is left of it after a restart.
  [[nodiscard]] State restarted() const;
  [[nodiscard]] bool purging(const std::string& queue) const;
  void cancel_jobs(const std::string& queue);
};

/// A message as the broker delivers it or shows it in a peek.
struct Shown {
  std::string encoded;
  std::string label;
  std::string reply_to;
  Time published;
  core::MessageId id;
  History history;
  std::string receipt;
  /// In a peek only.
  core::Sighting sighting;

  [[nodiscard]] static std::vector<Shown> from(const core::Delivered& frame);
  [[nodiscard]] bool is(const Publication& publication) const {
    return id == publication.id && published == publication.time && encoded == publication.encoded;
  }
};

}  // namespace weir::simulation
