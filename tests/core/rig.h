#pragma once

#include <doctest/doctest.h>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/core.h"
#include "tests/support/text_proto.h"

namespace weir::test {

using namespace std::chrono_literals;
using core::CallerId;
using Strings = std::vector<std::string>;

/// One delivery, unpacked.
struct Got {
  v1::Message message;
  core::MessageId id;
  std::string receipt;
  stored::History history;
  /// In a peek only.
  core::Sighting sighting;

  [[nodiscard]] std::string id_text() const;
  [[nodiscard]] std::uint32_t attempt() const { return history.attempts() + 1; }
};

[[nodiscard]] Strings bodies(const std::vector<Got>& got);
/// "1", "2" and so on.
[[nodiscard]] Strings numbers(int first, int last);
/// Each as the body of a message in text format, which has `fields` too.
[[nodiscard]] Strings with(const std::string& fields, const Strings& bodies);

/// Each in the group that its first letter names.
[[nodiscard]] Strings grouped(const Strings& bodies);
void unpack(const core::Delivered& delivered, std::vector<Got>& into);

/// So little memory that nearly everything is read back from the store, in small steps.
inline constexpr core::Budgets cramped{.cache_bytes = 1000,
                                       .window_bytes = 2000,
                                       .read_ahead_bytes = 1,
                                       .page_bytes = 200,
                                       .chunk_messages = 7,
                                       .step_messages = 10};

/// A core on a fake clock and a map. After each call the core has done all that it can, unless the
/// disk is held. Requests and settings are given in Protobuf's text format.
class Rig {
 public:
  explicit Rig(const core::Budgets& budgets = {});

  CallerId send(const core::Command& command);
  void send(CallerId caller, const core::Command& command);
  /// The caller's replies since the last call.
  std::vector<core::Reply> replies(CallerId caller);
  /// The command's one reply.
  core::Reply call(const core::Command& command);
  /// The error that the command is answered with, or an empty one.
  v1::Error error_of(const core::Command& command);

  /// The response to a request that must succeed.
  template <typename Response, typename Request>
  Response ask(const std::string& request) {
    return response<Response>(call(proto<Request>(request)));
  }
  template <typename Response>
  static Response response(const core::Reply& reply) {
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      FAIL(error->message());
    }
    return dynamic_cast<const Response&>(*std::get<core::Response>(reply));
  }
  /// The reason that the request is refused for, or none.
  template <typename Request>
  v1::Reason refusal_of(const std::string& request) {
    return error_of(proto<Request>(request)).reason();
  }

  void pass(core::Duration time);
  /// Moves the wall clock alone.
  void step_wall(core::Duration step) { wall_step_ += step; }
  /// Moves both clocks, as while the broker is down.
  void skip(core::Duration time) { now_ += time; }
  [[nodiscard]] core::Now now() const { return {now_, now_ + wall_step_}; }
  /// As after a crash: what was not committed is lost. Then the default reclaim grace passes. The
  /// disk is held again if `commits_after` is given, once it has made so many.
  void restart(core::Duration then = 1s, std::optional<std::size_t> commits_after = {});
  /// While the disk is held, no commit is made.
  void hold_disk(bool held);
  /// Holds the disk once it has made so many more commits.
  void hold_disk_after(std::size_t commits) { last_commit_ = commits_ + commits; }
  /// Whether the disk has made all the commits that it was allowed.
  [[nodiscard]] bool disk_is_held() const { return commits_ == last_commit_; }
  /// While reads are held, they finish only by `finish_reads`, which leaves those that they lead
  /// to.
  void hold_reads(bool held);
  void finish_reads();
  [[nodiscard]] core::Usage usage() const { return core_->usage(); }
  void set_allowance(const core::Usage& most) {
    core_->set_allowance(most);
    run();
  }
  void set_space_low(bool low) { core_->set_space_low(low); }

  v1::Error create_queue(const std::string& name, const std::string& settings = {});
  v1::Error create_topic(const std::string& name, const std::string& settings = {});
  v1::Error bind(const std::string& topic, const std::string& binding);
  v1::Error delete_queue(const std::string& name);
  v1::Queue queue(const std::string& name);
  v1::Error update(const std::string& queue, const std::string& settings);
  v1::Job purge(const std::string& queue, const std::string& request = {});
  /// The job as it is when the core has done all that it can.
  v1::Job redrive(const std::string& queue, const std::string& request = {});
  v1::Job job(const std::string& id);

  using Results = std::vector<core::Result<core::MessageId>>;
  CallerId start_publish(const std::string& destination, const std::vector<v1::Message>& messages,
                         const std::string& producer = {});
  Results results(CallerId caller);
  Results publish(const std::string& destination, const Strings& bodies,
                  const std::string& producer = {});
  /// The reason that the message is refused for, or none.
  v1::Reason publish_message(const std::string& destination, const std::string& message);
  /// In one frame. All must be accepted.
  std::vector<core::Accepted> put(const std::string& destination, const Strings& messages);

  /// A destination and a message.
  using Publications = std::vector<std::pair<std::string, std::string>>;
  CallerId start_transaction(const std::vector<Got>& acks, const Publications& publications,
                             const std::string& producer = {});
  core::Result<std::vector<core::Accepted>> transact(const std::vector<Got>& acks,
                                                     const Publications& publications,
                                                     const std::string& producer = {});

  CallerId subscribe(const std::string& source, std::uint32_t prefetch,
                     const std::string& start = {});
  CallerId start_receive(const std::string& queue, const std::string& request = {});
  /// What the caller was given since the last call.
  std::vector<Got> got(CallerId caller);
  /// Leases whatever is ready, up to `most`.
  std::vector<Got> take(const std::string& queue, std::uint32_t most = 10'000);
  /// The reason that it is refused for, or none.
  v1::Reason settle(const Got& delivery, v1::Action action, const std::string& details = {});
  /// In one frame. All must succeed.
  void settle_all(const std::vector<Got>& deliveries, v1::Action action,
                  const std::string& details = {});
  /// Takes and acks until nothing is ready. Returns the bodies.
  Strings drain(const std::string& queue);
  /// On the subscriber's stream, whose other replies are kept.
  v1::Reason reclaim(CallerId subscriber, const Got& delivery);
  v1::Reason dead_letter(const std::string& queue, core::MessageId id);
  v1::Breaker circuit(const std::string& name);
  v1::Reason force(const std::string& circuit, const std::string& how);
  /// Every page.
  std::vector<Got> peek(const std::string& queue, v1::State state = v1::READY,
                        std::uint32_t page_size = 100);
  std::vector<Got> find(const std::string& queue, const std::string& filter);

  [[nodiscard]] const Strings& log() const { return log_; }
  [[nodiscard]] std::size_t stored_records() const { return tables_[0].size(); }
  [[nodiscard]] std::size_t stored_payload_bytes() const;
  void lose_payloads() { tables_[1].clear(); }
  [[nodiscard]] std::size_t commits() const { return commits_; }
  [[nodiscard]] std::size_t reads() const { return reads_; }
  /// The most memory that references of persistent queues have taken.
  [[nodiscard]] std::size_t peak_reference_bytes() const { return peak_reference_bytes_; }

 private:
  void run();
  std::vector<Got> peek_pages(v1::PeekRequest request);
  [[nodiscard]] storage::ReadResult read(const storage::Read& read);

  const core::Budgets budgets_;
  std::array<std::map<std::string, std::string>, 2> tables_;
  std::unique_ptr<core::Core> core_;
  core::Time now_{500'000h};
  core::Time next_timer_ = core::never;
  std::uint64_t epoch_ = 0;
  std::uint64_t last_caller_ = 0;
  core::Duration wall_step_{};
  std::size_t last_commit_ = SIZE_MAX;
  bool reads_held_ = false;
  std::vector<core::ReadRequest> held_reads_;
  Strings log_;
  std::size_t commits_ = 0;
  std::size_t reads_ = 0;
  std::size_t peak_reference_bytes_ = 0;
  std::map<CallerId, std::vector<core::Reply>> replies_;
};

inline constexpr v1::Reason accepted = v1::REASON_UNSPECIFIED;

}  // namespace weir::test
