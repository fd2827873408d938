#pragma once

#include <memory>
#include <string>

#include "client/src/outboxes.h"
#include "client/src/pending_writes.h"
#include "client/src/producer.h"
#include "client/src/switchboard.h"
#include "client/src/transport.h"
#include "client/src/turnstile.h"
#include "client/src/workers.h"
#include "weir/client.h"

namespace weir::detail {

/// What the copies of a client share with its publishers and subscriptions. Only those handles own
/// it, and each shuts its link before letting go. So it never ends on one of its own threads.
class Session : public std::enable_shared_from_this<Session> {
 public:
  explicit Session(ClientOptions options)
      : namespace_name_(std::move(options.namespace_name)),
        timeout_(bounded(options.timeout)),
        transport_(options.servers.empty() ? ClientOptions{}.servers : options.servers) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { switchboard_->close(); }

  [[nodiscard]] const std::string& namespace_name() const { return namespace_name_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  [[nodiscard]] Transport& transport() { return transport_; }
  /// Runs no user code, so deadlines are kept whatever a handler does.
  [[nodiscard]] Workers& timer_thread() { return timer_thread_; }
  [[nodiscard]] Outboxes& outboxes() { return outboxes_; }
  [[nodiscard]] const std::shared_ptr<Turnstile>& turnstile() const { return turnstile_; }
  [[nodiscard]] Switchboard& switchboard() { return *switchboard_; }
  [[nodiscard]] const std::shared_ptr<PendingWrites>& pending_writes() const {
    return pending_writes_;
  }
  [[nodiscard]] Producers& producers() { return producers_; }

 private:
  std::string namespace_name_;
  Duration timeout_;
  Workers timer_thread_{1};
  Transport transport_;
  std::shared_ptr<Turnstile> turnstile_ = std::make_shared<Turnstile>();
  Outboxes outboxes_{*this};
  Producers producers_;
  std::shared_ptr<PendingWrites> pending_writes_ = std::make_shared<PendingWrites>();
  std::shared_ptr<Switchboard> switchboard_ = std::make_shared<Switchboard>(*this);
};

}  // namespace weir::detail
