#include <atomic>
#include <memory>
#include <utility>

#include "client/src/errors.h"
#include "client/src/session.h"
#include "client/src/watcher.h"
#include "weir/bucket.h"

namespace weir {
namespace {

/// Takes changes from the network thread to the user's callbacks.
class Notices final : public detail::Watcher::Sink {
 public:
  Notices(WatchOptions options, std::function<void(const Change&)> on_change, Duration timeout)
      : thread_(1, options.executor),
        user_(std::make_shared<User>(std::move(options), std::move(on_change))),
        timeout_(timeout) {}

  void on_start() override {
    if (std::exchange(started_, true)) {
      tell_of_gap();
    }
  }

  void on_changes(std::vector<Change> changes) override {
    if (changes.empty()) {
      return;
    }
    constexpr std::size_t most_bytes = std::size_t{24} << 20;
    // What the user reads when told of the gap is newer than these.
    if (user_->gap_waiting || user_->waiting_bytes > most_bytes) {
      tell_of_gap();
      return;
    }
    std::size_t bytes = 0;
    for (const Change& change : changes) {
      bytes += sizeof(Change) + change.entry.key.size() + change.entry.value.size();
    }
    user_->waiting_bytes += bytes;
    post([all = std::move(changes), bytes](User& user) {
      for (auto next = all.begin(); next != all.end() && !user.closed; ++next) {
        user.on_change(*next);
      }
      user.waiting_bytes -= bytes;
    });
  }

  void on_lost(const Error& error) override {
    if (user_->options.on_error) {
      post([error](User& user) { user.options.on_error(error); });
    }
  }

  void on_close() override {
    user_->closed = true;
    thread_.stop_from_user(detail::Clock::now() + timeout_);
    // What the callbacks captured must not be destroyed on the network thread.
    user_.reset();
  }

 private:
  struct User {
    User(WatchOptions given, std::function<void(const Change&)> tell)
        : options(std::move(given)), on_change(std::move(tell)) {}

    WatchOptions options;
    std::function<void(const Change&)> on_change;
    std::atomic<std::size_t> waiting_bytes = 0;
    std::atomic<bool> gap_waiting = false;
    std::atomic<bool> closed = false;
  };

  void post(std::function<void(User&)> notice) {
    thread_.post([user = user_, tell = std::move(notice)] {
      if (!user->closed) {
        tell(*user);
      }
    });
  }

  /// One that has yet to be told covers this gap too.
  void tell_of_gap() {
    if (user_->gap_waiting.exchange(true)) {
      return;
    }
    post([](User& user) {
      user.gap_waiting = false;
      if (user.options.on_gap) {
        user.options.on_gap();
      } else if (user.options.on_error) {
        user.options.on_error(detail::make_error(
            v1::OUTCOME_UNKNOWN, "the watch may have missed changes; read afresh what you need"));
      }
    });
  }

  detail::Workers thread_;
  std::shared_ptr<User> user_;
  const Duration timeout_;
  bool started_ = false;
};

}  // namespace

Result<Watch> Bucket::watch(WatchOptions options,
                            std::function<void(const Change&)> on_change) const {
  if (!on_change) {
    return detail::fail(v1::INVALID_SETTING, "a watch needs a callback");
  }
  const WatchOptions wish{options.prefix, options.keys_only};
  auto watcher = detail::Watcher::start(
      session_, name_, wish,
      std::make_shared<Notices>(std::move(options), std::move(on_change), session_->timeout()),
      false);
  if (!watcher) {
    return tl::unexpected(watcher.error());
  }
  if (const auto started = (*watcher)->await_start(detail::Clock::now() + session_->timeout());
      !started) {
    return tl::unexpected(started.error());
  }
  return Watch(*std::move(watcher));
}

}  // namespace weir
