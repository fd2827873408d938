#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/grpc/codecs.h"
#include "broker/runtime/namespace.h"
#include "tests/simulation/memory_store.h"

namespace weir::fuzz {

using Proto = google::protobuf::Message;
using Method = google::protobuf::MethodDescriptor;
using simulation::Disk;

/// Those that reach a core.
[[nodiscard]] const std::vector<const Method*>& all_methods();
[[nodiscard]] const Method& method_named(std::string_view name);
[[nodiscard]] std::unique_ptr<Proto> make_proto(const google::protobuf::Descriptor* type);

inline constexpr core::Time dawn{std::chrono::hours(500'000)};

/// The broker without its network and disk: encoded requests go in, and parsed responses come out.
class Session {
 public:
  class Call final : public runtime::Caller {
   public:
    Call(Session& session, const Method& method);

    void send(const Proto& request);
    void hang_up(bool abandoning);
    [[nodiscard]] const Method& method() const { return method_; }
    [[nodiscard]] bool open() const { return open_; }
    /// The latest, if there has been one.
    [[nodiscard]] const Proto* response() const { return response_.get(); }

   private:
    friend Session;
    void send(std::string_view bytes);
    void start_leg(const rpc::Multiplexed& leg);
    void on_reply(core::Reply reply) override;
    void close();

    Session& session_;
    const Method& method_;
    const rpc::Codec& codec_;
    const core::CallerId id_;
    bool open_ = true;
    bool started_ = false;
    bool lingering_ = false;
    /// If it is one of a Multiplex stream's calls, its field there.
    int field_ = 0;
    std::unique_ptr<Proto> response_;
  };

  /// `hear` is shown each response.
  Session(Disk disk, const core::Budgets& budgets, std::function<void(const Proto&)> hear);

  Call& start(const Method& method) { return calls_.emplace_back(*this, method); }
  /// Sends a request in Protobuf's text format, and comes to rest. Null if it has no response.
  const Proto* ask(std::string_view method, const std::string& request);
  [[nodiscard]] std::vector<Call*> open_calls();

  /// Gives the core and the store so many turns.
  void work(std::size_t turns);
  /// Works until nothing is left to do at this time. Throws if that never comes.
  void rest();
  void pass(core::Duration time) { now_ += time; }
  void step_wall(core::Duration step) { wall_step_ += step; }
  /// As after a crash.
  void restart();

  [[nodiscard]] simulation::MemoryStore& store() { return store_; }
  /// What the broker has stopped for, if it has.
  [[nodiscard]] const std::optional<std::string>& damage() const { return damage_; }
  /// A method whose reply Protobuf could not parse, if there has been one.
  [[nodiscard]] const std::optional<std::string>& garbled() const { return garbled_; }

 private:
  [[nodiscard]] core::Now now() const { return {now_, now_ + wall_step_}; }
  /// False if there was nothing to do.
  bool take_turn();

  const core::Budgets budgets_;
  const std::function<void(const Proto&)> hear_;
  simulation::Random random_{0};
  simulation::Trace trace_;
  simulation::MemoryStore store_;
  std::deque<Call> calls_;
  std::optional<runtime::Namespace> space_;
  core::Time now_ = dawn;
  core::Duration wall_step_{};
  std::optional<std::string> damage_;
  std::optional<std::string> garbled_;
};

}  // namespace weir::fuzz
