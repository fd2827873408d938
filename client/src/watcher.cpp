#include "client/src/watcher.h"

#include <utility>

#include "client/src/call.h"
#include "client/src/definitions.h"
#include "client/src/enums.h"
#include "client/src/errors.h"
#include "client/src/session.h"

namespace weir::detail {

Result<std::shared_ptr<Watcher>> Watcher::start(const std::shared_ptr<Session>& session,
                                                const std::string& bucket,
                                                const WatchOptions& options,
                                                std::shared_ptr<Sink> sink, bool stubborn) {
  v1::WatchRequest request;
  request.set_namespace_(session->namespace_name());
  request.set_bucket(bucket);
  request.set_prefix(options.prefix);
  request.set_keys_only(options.keys_only);
  auto encoded = serialize(request);
  if (!encoded) {
    return tl::unexpected(encoded.error());
  }
  auto watcher =
      std::make_shared<Watcher>(*session, *std::move(encoded), std::move(sink), stubborn);
  Lock lock(watcher->mutex_);
  watcher->advance(lock);
  return std::shared_ptr<Watcher>(watcher.get(),
                                  [watcher, session](Watcher* /*same*/) { watcher->close(); });
}

Watcher::Watcher(Session& session, std::string request, std::shared_ptr<Sink> sink, bool stubborn)
    : Link(session, "/weir.v1.Buckets/Watch"),
      request_(std::move(request)),
      sink_(std::move(sink)),
      stubborn_(stubborn) {}

Result<> Watcher::await_start(Time deadline) {
  Lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return ever_started_ || is_shut(); });
  return ever_started_ ? Result<>() : tl::unexpected(outage_.value_or(no_answer()));
}

void Watcher::close() {
  Lock lock(mutex_);
  if (!is_shut()) {
    shut();
  }
  lock.unlock();
  sink_->on_close();
}

bool Watcher::on_frame(const Incoming& frame) {
  auto response = parse<v1::WatchResponse>(whole(frame));
  if (!response) {
    return false;
  }
  std::vector<Change> changes;
  changes.reserve(response->changes_size());
  for (v1::Change& change : *response->mutable_changes()) {
    changes.push_back({enum_from_proto<Change::Kind>(change.kind()),
                       from_proto(std::move(*change.mutable_entry()))});
  }
  const Lock lock(mutex_);
  if (is_shut()) {
    return true;
  }
  if (!std::exchange(started_, true)) {
    ever_started_ = true;
    outage_.reset();
    reset_backoff();
    sink_->on_start();
    changed_.notify_all();
  }
  sink_->on_changes(std::move(changes));
  return true;
}

void Watcher::on_broken(const Error& error) {
  asked_ = started_ = false;
  const bool fatal = !error.retryable() && !stubborn_;
  if (ever_started_ && (fatal || !outage_)) {
    sink_->on_lost(error);
  }
  outage_ = error;
  if (fatal) {
    shut();
    changed_.notify_all();
  }
}

void Watcher::advance(Lock& lock) {
  connect(Clock::now());
  const auto stream = writable() && !std::exchange(asked_, true) ? take_turn() : nullptr;
  lock.unlock();
  if (stream) {
    stream->write({request_});
  }
}

}  // namespace weir::detail
