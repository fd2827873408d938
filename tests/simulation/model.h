#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>
#include <vector>

#include "broker/core/events.h"
#include "tests/simulation/circuit.h"
#include "tests/simulation/state.h"
#include "tests/simulation/trace.h"
#include "tests/simulation/watcher.h"

namespace weir::simulation {

/// Why a command is refused, or nothing if it is not.
using Refusal = std::optional<v1::Reason>;

/// Ends a run whose next state hangs on an order that the broker neither promises nor tells.
struct Undecidable {};

/// The broker's rules, written plainly. It applies each command when the broker does. Where the
/// broker has a choice, such as who gets a message, the model checks the choice and follows it.
class Model {
 public:
  Model(Trace& trace, const Now& now, const core::Budgets& budgets)
      : trace_(trace), now_(now), budgets_(budgets) {}

  // In model_definitions.cpp.
  Refusal apply(const v1::CreateQueueRequest& request);
  Refusal apply(const v1::UpdateQueueRequest& request);
  Refusal apply(const v1::PauseQueueRequest& request) { return set_paused(request.name(), true); }
  Refusal apply(const v1::ResumeQueueRequest& request) { return set_paused(request.name(), false); }
  Refusal apply(const v1::DeleteQueueRequest& request);
  Refusal apply(const v1::CreateTopicRequest& request);
  Refusal apply(const v1::DeleteTopicRequest& request);
  Refusal apply(const v1::BindRequest& request);
  Refusal apply(const v1::UnbindRequest& request);
  Refusal apply(const v1::CreateBucketRequest& request);
  [[nodiscard]] Refusal need_queue(const std::string& name) const;
  /// The callers that have lost their queue or their place since this was last asked, and why.
  [[nodiscard]] auto take_dismissed() { return std::exchange(dismissed_, {}); }

  // In model_intake.cpp.
  /// What publishing a message would come to.
  struct Prospect {
    /// Each is a reason why it cannot be stored.
    std::set<v1::Reason> refusals;
    std::optional<Original> original;
    std::set<std::string> queues;
    /// Whether it would be written, and whether it would take transient memory.
    bool persistent = false;
    bool transient = false;
  };
  /// `coming` is what each queue is about to gain or lose.
  [[nodiscard]] Prospect consider(const std::string& destination, const Publication& publication,
                                  const std::map<std::string, Amount>& coming = {});
  /// Nothing of it may show before `revision` is durable.
  void store(const std::string& destination, const PublicationPtr& publication,
             const Prospect& prospect, Revision revision);

  // In model_messages.cpp.
  /// The message that a receipt is good for.
  struct Claim {
    std::string queue;
    Copy* copy = nullptr;
    /// The broker may also say that the lease is lost.
    bool doubtful = false;
  };
  [[nodiscard]] tl::expected<Claim, v1::Reason> claim(std::string_view receipt);
  void hear_from(CallerId caller, std::optional<std::uint32_t> prefetch);
  /// Checks that it may be answered as `told`, and does it unless that is a refusal.
  void settle(CallerId caller, const core::Settlement& settlement, Refusal told);
  /// The number of its queue, if an earlier process gave the receipt.
  [[nodiscard]] std::optional<std::uint64_t> earlier_queue(std::string_view receipt) const;
  /// Of the messages that had come in by `cutoff`.
  Refusal eject(const v1::DeadLetterMessageRequest& request, std::uint64_t cutoff);
  /// Returns how many were held. An empty name stands for all.
  std::size_t resume_groups(Queue& queue, const std::string& group = "");

  // In model_moves.cpp.
  /// Checks that the broker was right to move those messages, and does the same.
  void follow(const core::Moved& moved);
  /// Once storage is idle, no delay, TTL, bound, job or tick may be left waiting.
  /// `space_low` is what the store last told the broker.
  void check_nothing_overdue(bool space_low = false) const;

  // In model_jobs.cpp.
  /// Unless it exists already.
  Refusal start_job(v1::Job asked);
  Refusal apply(const v1::CancelJobRequest& request);
  void follow(const core::JobEnded& ended);

  // In model_consumers.cpp.
  /// `listener` is the broker's name for the temporary queue, if one is made.
  Refusal subscribe(CallerId caller, const core::Subscribe& command, const std::string& listener);
  Refusal receive(CallerId caller, const v1::ReceiveRequest& request);
  void leave(CallerId caller, bool abandoning);
  /// Does what the time has made due.
  void catch_up();
  [[nodiscard]] bool listens(CallerId caller) const;
  /// A line for each, oldest first.
  [[nodiscard]] std::vector<std::string> subscribers(const std::string& queue) const;
  void restart_from(const State& durable);
  /// The restarted broker begins to serve.
  void loaded();

  // In model_deliveries.cpp.
  /// Checks a frame of deliveries, and leases them.
  void deliver(CallerId caller, const core::Delivered& frame, Revision durable);
  void tell_dropped(CallerId caller, std::uint64_t count);
  /// Once storage is idle, nobody may be left waiting for what could be given.
  void check_nobody_starves(bool space_low) const;

  // In model_buckets.cpp.
  Refusal apply(const v1::DeleteBucketRequest& request);
  /// Only its refusals, and whether it is persistent and transient, are set.
  [[nodiscard]] Prospect consider(const core::Write& write) const;
  /// The entry that a write names.
  [[nodiscard]] Entry entry_for(const core::Write& write) const;
  /// One transaction's, which the broker has given that `number`. Nothing of them may show before
  /// `revision` is durable.
  void write(const std::vector<core::Write>& writes, std::uint64_t number, Revision revision);
  /// What must be durable before the write with that number shows.
  [[nodiscard]] Revision needs_of_write(std::uint64_t number) const { return writes_.at(number); }
  [[nodiscard]] std::size_t watchers_of(const std::string& bucket) const;

  // In model_schedules.cpp.
  /// The workload creates only those that do not exist.
  Refusal apply(const v1::CreateScheduleRequest& request);
  Refusal apply(const v1::UpdateScheduleRequest& request);
  Refusal apply(const v1::DeleteScheduleRequest& request);
  void follow(const core::Ticked& ticked);
  /// Notes which ticks could be refused just now. It must be called whenever that may change.
  void excuse_ticks(bool space_low);

  // In model_demand.cpp.
  /// The least and the most that a queue's stats may say.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> demand_bounds(
      const std::string& name) const;
  void tell_demand(CallerId caller, std::uint64_t demand);

  // In model_circuits.cpp.
  Refusal apply(const v1::ForceCircuitRequest& request);
  void tell_breaker(CallerId caller, const v1::Breaker& notice);
  /// The broker has done all that it can without storage, so every notice must have come.
  void end_turn();
  /// The state of the caller's breaker as text, or nothing if it has none.
  [[nodiscard]] std::string breaker_of(CallerId caller) const;
  /// The same of each circuit that has a name.
  [[nodiscard]] std::map<std::string, std::string> named_circuits() const;

  /// The numbers of the queues that commands wait to claim messages from, once for each claim.
  std::multiset<std::uint64_t> awaited;
  std::map<CallerId, Watcher> watchers;
  State state;

 private:
  /// One that has begun, and has yet to be announced.
  struct OpenBatch {
    std::uint64_t frame = 0;
    std::uint32_t size = 0;
    std::uint64_t bytes = 0;
    std::string group;
    bool probe = false;
  };
  struct Consumer {
    std::string queue;
    std::uint32_t prefetch = 0;
    std::uint64_t prefetch_bytes = 0;
    Duration lease{};
    /// Set for a receive, whose prefetch is zero once it has been answered.
    std::optional<Time> wait_until;
    bool silent = false;
    bool active = false;
    /// The latest frame whose receipt anybody has presented.
    std::uint64_t frame_seen = 0;
    std::string subscriber_id;
    Duration handler_timeout = std::chrono::minutes(30);
    /// Set once its stream has broken, to whether it had just one message.
    std::optional<bool> broke_alone;
    /// It has held a suspect since it last held nothing.
    bool had_suspect = false;
    /// What it asked for, and what that comes to in its queue.
    std::optional<v1::BreakerSettings> own_breaker;
    std::optional<v1::BreakerSettings> breaker;
    /// Its key in `circuits_`, or empty.
    std::string circuit;
    /// When it was last probed, by the counter.
    std::uint64_t probed = 0;
    /// What it has yet to be told of its breaker.
    std::deque<std::string> notices;
    /// With no default to fill in.
    std::optional<v1::BatchSettings> batch;
    std::optional<OpenBatch> open_batch;
    /// By frame: whether each batch that it holds some of is a success so far, if it has a result.
    std::map<std::uint64_t, bool> results;
    /// If it follows demand: what it was last told, and when.
    std::optional<std::pair<std::uint64_t, Time>> demand;

    [[nodiscard]] bool gathers() const { return batch && batch->by_group(); }
    [[nodiscard]] bool subscribed() const { return !wait_until && !broke_alone; }
  };
  struct Handout {
    /// Zero if it was an earlier process's.
    CallerId holder{};
    std::uint64_t frame = 0;
    std::uint64_t queue = 0;
    std::uint64_t stay = 0;
  };

  [[nodiscard]] Refusal need_topic(const std::string& name) const;
  [[nodiscard]] bool takes_dead_letters(const std::string& name, bool of_transient_too) const;
  [[nodiscard]] Refusal check_dead_letter(const std::string& name,
                                          const v1::QueueSettings& settings) const;
  Refusal set_paused(const std::string& name, bool paused);
  Queue& add_queue(const std::string& name, const v1::QueueSettings& given);
  void remove_queue(const std::string& name);
  void redefine() { state.definitions = ++state.revision; }

  /// The reasons why the queue does not take the message on top of what is `coming`.
  [[nodiscard]] static std::set<v1::Reason> objections(const Queue& queue,
                                                       const Publication& publication,
                                                       Amount coming);
  /// Gives it the message's priority and group, and the TTL that starts when it is `ready`.
  static void place(const Queue& queue, Copy& copy, Time ready);
  Copy& enter(Queue& queue, Copy copy);
  void take_tail(Queue& queue, Copy& copy);

  /// Among the copies that the event could mean, the first that is `permitted` to move.
  Copy& find_moved(const core::Moved& moved, core::MessageId id,
                   const std::function<bool(const Copy&)>& permitted);
  void end_delay(const core::Moved& moved, core::MessageId id);
  void expire(const core::Moved& moved, core::MessageId id);
  void drop(const core::Moved& moved, core::MessageId id);
  [[nodiscard]] static bool overflows(const Queue& queue);
  /// Whether it may stand still for its dead letters' sake. Once storage is `idle`, only low space
  /// can be the cause.
  [[nodiscard]] bool may_await_disk(const Queue& queue, bool idle) const;

  void take_for_job(const core::Moved& moved, core::MessageId id);
  void redrive(const std::string& queue, Copy& copy);
  void check_pace(const Job& job);
  /// Whether the job must not end while the copy is there.
  [[nodiscard]] bool is_owed(const Job& job, const Copy& copy) const;

  /// `told` decides only if a retry of its group may or may not have come back.
  [[nodiscard]] bool may_reclaim(CallerId caller, const Claim& claimed, std::string_view receipt,
                                 Refusal told) const;
  void act_on(CallerId caller, const Claim& claimed, const core::Settlement& settlement);
  void ack(const std::string& queue, Copy& copy, std::uint64_t frame);
  void nack(const std::string& queue, Copy& copy, const v1::Settlement& details);
  void reclaim(CallerId caller, Copy& copy, std::string_view receipt);
  void release(Copy& copy);
  void fail(const std::string& queue, Copy& copy, const v1::Failure& error, bool under_breaker);
  [[nodiscard]] bool used_up(const std::string& queue, const Copy& copy) const;
  void dead_letter(const std::string& queue, Copy& copy, v1::DeadLetter::Cause cause);
  void end_lease(Copy& copy);
  /// The group's next message must wait until this is durable, or a crash could bring out two.
  void end_turn_of(Queue& queue, const std::string& group);
  void remove(const std::string& queue, Copy& copy);
  /// Notes a change to a message in the queue. Returns the revision that holds it.
  Revision change(const Queue& queue) { return queue.persistent() ? ++state.revision : 0; }

  template <typename Request>
  void add_consumer(CallerId caller, Consumer consumer, const Request& request);
  void remove_consumer(CallerId caller);
  /// Forgets those that hold nothing and will be given nothing.
  void retire_consumers();
  /// Gives each single active queue that lacks one its oldest subscriber that is not silent.
  void choose_active();
  void abandon(CallerId holder);
  void grant(CallerId caller, Copy& copy, std::string_view receipt, std::uint64_t frame);
  [[nodiscard]] std::vector<const Copy*> held_by(CallerId caller) const;

  [[nodiscard]] Refusal check_destination(const std::string& name,
                                          const v1::ScheduleSettings& settings) const;

  // In model_batches.cpp.
  void deliver_batches(CallerId caller, const core::Delivered& frame, Revision durable);
  void add_to_batch(CallerId caller, const Shown& shown, Revision durable);
  void begin_batch(CallerId caller, const Copy& first);
  /// Whether a batch that begins with that message could be full or due, and whether one must be.
  [[nodiscard]] bool may_be_ripe(const Consumer& consumer, const Copy& first) const;
  [[nodiscard]] bool must_be_ripe(const Consumer& consumer) const;
  /// Its lease is about to end. If it is the last of its batch, the breaker may be told the result.
  /// Returns whether others of the batch are still held.
  bool leave_batch(const Copy& copy, bool tell_breaker);
  [[nodiscard]] std::size_t batches_of(CallerId caller) const;
  /// Whether what it holds could be blamed for what happens to it.
  [[nodiscard]] bool holds_one(CallerId caller) const;
  [[nodiscard]] bool has_batches(const std::string& queue) const;
  [[nodiscard]] Refusal check_company(const std::string& queue, bool gathers) const;

  void deliver_singly(CallerId caller, const std::vector<Shown>& frame, Revision durable);
  /// The copy that is shown.
  Copy& find_shown(const std::string& name, const Shown& shown);
  /// Checks that the consumer may have it now under that frame, and leases it.
  void hand_out(CallerId caller, Copy& copy, const Shown& shown, std::uint64_t frame, bool probe,
                Revision durable);
  void check_queue_may_deliver(CallerId caller) const;
  void check_order(const Consumer& consumer, const Copy& next, bool probe, Revision durable) const;
  void check_group(const Queue& queue, const Copy& next, std::uint64_t frame) const;
  /// Its deliveries in the latest period of its rate limit, from that frame on.
  [[nodiscard]] std::size_t recent_deliveries(const Queue& queue, std::uint64_t from_frame) const;
  /// Whether a consumer with credit may not be kept waiting for it, nor be given a later one.
  [[nodiscard]] bool is_on_offer(const Queue& queue, const Copy& copy) const;
  [[nodiscard]] bool may_lack_groups(const Queue& queue, bool idle = false) const;
  /// Those that are held, or have such a message.
  [[nodiscard]] std::size_t count_groups(
      const std::function<bool(const Queue&, const Copy&)>& is_under_way) const;
  /// Whether single active keeps it from deliveries.
  [[nodiscard]] bool stands_by(CallerId caller) const;
  void check_empty_receive(CallerId caller) const;
  [[nodiscard]] bool has_credit(CallerId caller) const;
  /// Whether it may be right for its queue to give it nothing just now. `idle` is of storage.
  [[nodiscard]] bool may_be_held(CallerId caller, bool idle = false) const;

  /// Gives it the breaker that it and its queue now ask for. Returns whether that is a change.
  bool fit_breaker(CallerId caller);
  void refit_breakers(const std::string& queue);
  void join_circuit(CallerId caller, const v1::BreakerSettings& settings);
  void leave_circuit(Consumer& consumer);
  Circuit& add_circuit(const std::string& key, const std::string& name);
  /// Starts or stops the countdown to its being forgotten.
  void review_circuit(const std::string& key);
  /// Changes the breaker, if there is one, and has its subscribers told if that is news.
  void change_circuit(const std::string& key, const std::function<void(Circuit&)>& how);
  void run_circuit_timers();
  /// Tells its holder's breaker that the lease ends in a success, or in a failure.
  void report(const Copy& copy, bool success);
  void give_result(const std::string& key, std::uint64_t frame, bool success);
  /// Checks that its breaker lets it have a frame. Returns whether that is a probe.
  bool pass_breaker(CallerId caller, std::uint64_t frame);
  void check_prober(const Consumer& prober) const;
  [[nodiscard]] const Circuit* circuit_of(const Consumer& consumer) const;
  [[nodiscard]] std::size_t members(const std::string& key) const;

  Trace& trace_;
  const Now& now_;
  const core::Budgets& budgets_;
  /// Counts the broker's turns.
  std::uint64_t wave_ = 0;
  /// The latest restart, by the counter.
  std::uint64_t restarted_ = 0;
  /// Since the last restart: each queue's deliveries by its number, and each job's moves.
  std::map<std::uint64_t, std::vector<Circuit::Moment>> deliveries_;
  std::map<std::string, std::vector<Time>> redrives_;
  std::map<CallerId, Consumer> consumers_;
  /// By receipt, all that were ever given.
  std::map<std::string, Handout> handouts_;
  std::vector<std::pair<CallerId, v1::Reason>> dismissed_;
  /// A named one by its name, and any other by words with spaces.
  std::map<std::string, Circuit> circuits_;
  /// By the broker's number, all that were ever made.
  std::map<std::uint64_t, Revision> writes_;
  /// Leases have ended in this turn. The broker ends them queue by queue, and delivers in between.
  bool expiring_ = false;
  std::set<std::string> opened_by_expiry_;
  /// For each closed circuit, a result that it has had from leases which end all at once.
  std::map<std::string, bool> simultaneous_;
  /// They have left in this turn, and may yet be told what came of that.
  std::set<CallerId> leavers_;
};

}  // namespace weir::simulation
