#include "tests/crash/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace weir::crash {
namespace {

/// What was seen of a message in one queue, and done to it there.
struct Copy {
  Instant first_seen = never;
  /// The latest instant that some delivery is known to have been sent after.
  Instant sent_after = 0;
  std::vector<const Sighting*> sightings;
  std::vector<const Operation*> settlements;

  [[nodiscard]] bool seen() const { return first_seen != never; }
};

/// With its namespace and destination.
using DedupId = std::tuple<unsigned, bool, std::uint64_t>;

/// All that the history says of one message.
struct Story {
  const Operation* origin = nullptr;
  const Put* put = nullptr;
  std::string_view id;
  std::array<Copy, queue_names.size()> copies;
  bool says_rejected = false;

  [[nodiscard]] const Copy& in(Queue queue) const { return copies[static_cast<int>(queue)]; }
  [[nodiscard]] bool seen() const { return std::ranges::any_of(copies, &Copy::seen); }
  [[nodiscard]] bool confirmed() const { return origin->fate == Fate::ok && !put->duplicate; }
  [[nodiscard]] DedupId dedup_id() const { return {origin->space, put->fans_out, put->dedup}; }
  [[nodiscard]] bool stored() const { return confirmed() || seen(); }
  [[nodiscard]] bool dead_lettered_from(Queue queue) const {
    return queue == Queue::work && in(Queue::dead).seen();
  }
  [[nodiscard]] bool reached(Queue queue) const {
    return in(queue).seen() || dead_lettered_from(queue);
  }
  [[nodiscard]] std::vector<Queue> destinations() const {
    return put->fans_out ? std::vector{Queue::work, Queue::audit} : std::vector{Queue::results};
  }
};

const char* name_of(Queue queue) {
  return queue_names.at(static_cast<std::size_t>(queue));
}

bool may_have(const Operation& operation, Action action) {
  return operation.fate != Fate::failed && operation.settle->action == action;
}

class Checker {
 public:
  explicit Checker(const History& history) {
    gather(history);
    for (const Operation& operation : history.operations) {
      check_whole(operation);
    }
    for (const auto& [key, story] : stories_) {
      if (story.stored()) {
        check_stored(story);
      }
    }
    check_identities();
    check_order();
  }

  std::vector<Violation> violations;

 private:
  void report(Anomaly anomaly, Key key, std::string text) {
    violations.push_back({anomaly, key, std::move(text)});
  }

  void gather(const History& history) {
    for (const Operation& operation : history.operations) {
      for (const Put& put : operation.puts) {
        stories_[put.key] = {&operation, &put, put.duplicate ? std::string_view() : put.id};
      }
    }
    for (const Sighting& sighting : history.sightings) {
      add(sighting);
    }
    for (const Operation& operation : history.operations) {
      const auto& settle = operation.settle;
      if (const auto found = settle ? stories_.find(settle->key) : stories_.end();
          found != stories_.end()) {
        found->second.copies[static_cast<int>(settle->queue)].settlements.push_back(&operation);
      }
    }
  }

  void add(const Sighting& sighting) {
    const auto found = stories_.find(sighting.key);
    if (found == stories_.end() || sighting.time < found->second.origin->invoked) {
      report(Anomaly::invented, sighting.key, "it was delivered, and had not been sent");
      return;
    }
    Story& story = found->second;
    if (sighting.space != story.origin->space ||
        story.put->fans_out == (sighting.queue == Queue::results)) {
      report(Anomaly::invented, sighting.key, "it came from a queue that it was not sent to");
      return;
    }
    if (!sighting.intact) {
      report(Anomaly::invented, sighting.key, "it is not as it was sent");
    }
    if (sighting.unearned) {
      report(Anomaly::lost, sighting.key, "it was dead-lettered with attempts left");
    }
    if (story.id.empty()) {
      story.id = sighting.id;
    } else if (story.id != sighting.id) {
      report(Anomaly::stored_twice, sighting.key,
             fmt::format("it has the ids {} and {}", story.id, sighting.id));
    }
    Copy& copy = story.copies[static_cast<int>(sighting.queue)];
    copy.sightings.push_back(&sighting);
    copy.first_seen = std::min(copy.first_seen, sighting.time);
    copy.sent_after = std::max(copy.sent_after, sighting.subscribed);
    story.says_rejected = story.says_rejected || sighting.rejected;
  }

  /// When it had surely taken effect, by its answer or by a delivery of what it published.
  [[nodiscard]] Instant done_by(const Operation& operation) const {
    Instant time = operation.fate == Fate::ok ? operation.ended : never;
    for (const Put& put : operation.puts) {
      for (const Copy& copy : stories_.at(put.key).copies) {
        time = std::min(time, copy.first_seen);
      }
    }
    return time;
  }

  void check_whole(const Operation& operation) {
    const auto seen = [&](const Put& put) { return stories_.at(put.key).seen(); };
    const auto missing = std::ranges::find_if(
        operation.puts, [&](const Put& put) { return !put.duplicate && !seen(put); });
    if (missing != operation.puts.end() && std::ranges::any_of(operation.puts, seen)) {
      report(Anomaly::torn, missing->key, "the rest of its transaction was stored without it");
    }
  }

  void check_stored(const Story& story) {
    const Key key = story.put->key;
    if (story.origin->fate == Fate::failed) {
      report(Anomaly::invented, key, "it was stored, though its sender was told that it was not");
    }
    if (story.put->duplicate) {
      report(Anomaly::stored_twice, key, "it was stored, though it was called a duplicate");
    }
    if (story.put->fans_out && story.reached(Queue::work) != story.reached(Queue::audit)) {
      report(Anomaly::torn, key, "it reached only one of its topic's queues");
    }
    for (const Queue queue : story.destinations()) {
      check_left(story, story.dead_lettered_from(queue) ? Queue::dead : queue);
      check_stayed_away(story, queue);
    }
    check_stayed_away(story, Queue::dead);
    const auto rejects = [](const Operation* each) { return may_have(*each, Action::reject); };
    if (story.says_rejected && std::ranges::none_of(story.in(Queue::work).settlements, rejects)) {
      report(Anomaly::invented, key, "it was dead-lettered as rejected, and nobody rejected it");
    }
  }

  /// The queue ended empty, so some ack must have counted.
  void check_left(const Story& story, Queue queue) {
    bool only_acked = false;
    for (const Operation* operation : story.in(queue).settlements) {
      if (may_have(*operation, Action::ack)) {
        if (operation->puts.empty() || done_by(*operation) != never) {
          return;
        }
        only_acked = true;
      }
    }
    report(only_acked ? Anomaly::torn : Anomaly::lost, story.put->key,
           fmt::format("it is gone from {} without {}", name_of(queue),
                       only_acked ? "its transaction's messages" : "an ack"));
  }

  /// A sighting after an ack proves nothing by itself, since a slow consumer may have been sent it
  /// long before. A settlement that counts does prove that the message was there.
  void check_stayed_away(const Story& story, Queue queue) {
    const Copy& copy = story.in(queue);
    const Key key = story.put->key;
    const bool dead = story.dead_lettered_from(queue);
    Instant gone_by = dead ? story.in(Queue::dead).first_seen : never;
    Instant there_at = copy.sent_after;
    int departures = 0;
    bool transacted = false;
    for (const Operation* operation : copy.settlements) {
      const Instant done = done_by(*operation);
      if (done == never) {
        continue;
      }
      there_at = std::max(there_at, operation->invoked);
      if (operation->settle->action == Action::nack) {
        check_attempt_spent(copy, *operation);
        continue;
      }
      // One subscription sees its deliveries in order, so a later one was sent later.
      const auto came_again = [&](const Sighting* seen) {
        return seen->subscribed == operation->settle->subscribed && seen->time > done;
      };
      const bool back =
          operation->settle->subscribed != 0 && std::ranges::any_of(copy.sightings, came_again);
      departures += back ? 2 : 1;
      gone_by = std::min(gone_by, done);
      transacted = transacted || !operation->puts.empty();
      if (dead && operation->settle->action == Action::ack) {
        report(Anomaly::returned, key, "it was acked, and also dead-lettered");
      }
    }
    if (departures > 1 || there_at > gone_by) {
      report(Anomaly::returned, key, fmt::format("it left {}, and was back", name_of(queue)));
      if (transacted) {
        report(Anomaly::torn, key, "its transaction published, and did not take it away");
      }
    }
  }

  void check_attempt_spent(const Copy& copy, const Operation& nack) {
    for (const Operation* later : copy.settlements) {
      if (later->fate == Fate::ok && later->invoked > nack.ended &&
          later->settle->attempt <= nack.settle->attempt) {
        report(Anomaly::returned, nack.settle->key, "its answered nack spent no attempt");
      }
    }
  }

  void check_identities() {
    std::map<std::pair<unsigned, std::string_view>, const Story*> by_id;
    std::set<DedupId> dedup_ids;
    for (const auto& [key, story] : stories_) {
      if (!story.id.empty() && !by_id.insert({{story.origin->space, story.id}, &story}).second) {
        report(Anomaly::invented, key, fmt::format("its id, {}, is another's too", story.id));
      }
      if (story.put->dedup != 0 && story.stored() && !dedup_ids.insert(story.dedup_id()).second) {
        report(Anomaly::stored_twice, key, "another message was stored with its dedup id");
      }
    }
    for (const auto& [key, story] : stories_) {
      if (!story.put->duplicate) {
        continue;
      }
      const auto original = by_id.find({story.origin->space, story.put->id});
      if (original == by_id.end() || original->second->dedup_id() != story.dedup_id() ||
          original->second->origin->invoked > story.origin->ended) {
        report(Anomaly::lost, key,
               fmt::format("it was called a duplicate of {}, which it is not", story.put->id));
      }
    }
  }

  /// Order shows only where the broker hands messages to one consumer at a time: in a group, and
  /// to a single active subscriber.
  void check_order() {
    std::map<std::tuple<unsigned, Queue, std::uint64_t>, std::vector<const Story*>> lines;
    for (const auto& [key, story] : stories_) {
      for (const Queue queue : story.destinations()) {
        // Crashes can use up a message's attempts, and its group then goes on unasked.
        const bool exhausted = story.dead_lettered_from(queue) && !story.says_rejected;
        if (story.in(queue).seen() && !exhausted &&
            (story.put->group != 0 || queue == Queue::audit)) {
          lines[{story.origin->space, queue, story.put->group}].push_back(&story);
        }
      }
    }
    for (auto& [name, line] : lines) {
      const Queue queue = std::get<Queue>(name);
      std::ranges::sort(line, {}, [&](const Story* story) { return story->in(queue).first_seen; });
      check_publish_order(line, queue);
      if (line.front()->put->group != 0) {
        check_one_at_a_time(line, queue);
      }
    }
  }

  void check_publish_order(const std::vector<const Story*>& line, Queue queue) {
    Instant latest_invocation = 0;
    std::unordered_map<std::uint64_t, Key> highest_keys;
    for (const Story* story : line) {
      const Operation& origin = *story->origin;
      Key& highest = highest_keys[origin.stream];
      if (done_by(origin) < latest_invocation ||
          (origin.stream != 0 && story->put->key < highest)) {
        report(Anomaly::misordered, story->put->key,
               fmt::format("a later message overtook it in {}", name_of(queue)));
      }
      latest_invocation = std::max(latest_invocation, origin.invoked);
      highest = std::max(highest, story->put->key);
    }
  }

  void check_one_at_a_time(const std::vector<const Story*>& line, Queue queue) {
    for (std::size_t index = 1; index < line.size(); ++index) {
      const Instant next_seen = line[index]->in(queue).first_seen;
      bool may_have_left = false;
      bool stayed = false;
      for (const Operation* operation : line[index - 1]->in(queue).settlements) {
        if (operation->invoked > next_seen) {
          stayed = stayed || done_by(*operation) != never;
        } else if (may_have(*operation, Action::ack) || may_have(*operation, Action::reject)) {
          may_have_left = true;
        }
      }
      if (stayed || !may_have_left) {
        report(Anomaly::misordered, line[index - 1]->put->key,
               fmt::format("its group went on while it was still in {}", name_of(queue)));
      }
    }
  }

  std::unordered_map<Key, Story> stories_;
};

}  // namespace

std::vector<Violation> check(const History& history) {
  return Checker(history).violations;
}

}  // namespace weir::crash
