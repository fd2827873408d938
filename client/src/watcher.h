#pragma once

#include <condition_variable>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/src/link.h"
#include "weir/bucket.h"

namespace weir::detail {

/// Keeps a Watch stream open. Any thread may call.
class Watcher final : public Link {
 public:
  /// Hears from it on the network thread and under its lock, so it must not block.
  class Sink {
   public:
    virtual ~Sink() = default;
    /// No change is missed from now on.
    virtual void on_start() = 0;
    virtual void on_changes(std::vector<Change> changes) = 0;
    /// Told once for each outage, and of what ends it.
    virtual void on_lost(const Error& error) = 0;
    /// Nothing follows. Called without the lock, and may block.
    virtual void on_close() {}
  };

  /// The last copy of the pointer closes it, and until then it keeps the session. `stubborn` has it
  /// try again after any error.
  [[nodiscard]] static Result<std::shared_ptr<Watcher>> start(
      const std::shared_ptr<Session>& session, const std::string& bucket,
      const WatchOptions& options, std::shared_ptr<Sink> sink, bool stubborn);

  Watcher(Session& session, std::string request, std::shared_ptr<Sink> sink, bool stubborn);

  /// Waits until the broker has accepted it.
  Result<> await_start(Time deadline);

 private:
  bool on_frame(const Incoming& frame) override;
  void on_broken(const Error& error) override;
  void advance(Lock& lock) override;
  void close();

  const std::string request_;
  const std::shared_ptr<Sink> sink_;
  const bool stubborn_;
  /// How far the current stream has come.
  bool asked_ = false;
  bool started_ = false;
  bool ever_started_ = false;
  std::optional<Error> outage_;
  std::condition_variable changed_;
};

}  // namespace weir::detail
