#include "broker/runtime/namespace.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "broker/runtime/logger.h"
#include "proto/wire/text.h"

namespace weir::runtime {
namespace {

constexpr std::chrono::milliseconds storage_retry_gap{500};
constexpr std::chrono::seconds longest_retry_gap{5};
constexpr std::chrono::seconds complaint_gap{60};

v1::Error deleted(std::string_view name) {
  return wire::make_error(
      v1::NAMESPACE_NOT_FOUND,
      fmt::format("namespace {} was deleted; create it again, or use another", wire::quote(name)));
}

}  // namespace

v1::Error storage_unavailable() {
  return wire::make_error(v1::STORAGE_UNAVAILABLE,
                          "the broker is opening its storage; try again, and see its log if this "
                          "goes on");
}

v1::Error shutting_down() {
  return wire::make_error(v1::SHUTTING_DOWN, "the broker is stopping; try again once it is back");
}

Namespace::Namespace(std::string name, storage::Store& store, const core::Budgets& budgets,
                     std::function<void()> wake, Pool* pool)
    : name_(std::move(name)),
      store_(store),
      budgets_(budgets),
      log_prefix_(name_ == wire::default_namespace ? "" : fmt::format("namespace {}: ", name_)),
      refusal_(storage_unavailable()) {
  mailbox_->wake = std::move(wake);
  if (pool != nullptr) {
    share_.emplace(*pool, mailbox_->wake);
  }
}

core::CallerId Namespace::attach(Caller& caller) {
  return callers_.emplace(core::CallerId{++last_caller_}, &caller).first->first;
}

void Namespace::detach(core::CallerId caller) {
  callers_.erase(caller);
}

core::Result<> Namespace::submit(core::CallerId caller, const core::Command& command,
                                 core::Now now) {
  submitted_ = true;
  if (state_ == State::erasing) {
    return {};
  }
  if (state_ != State::serving) {
    return tl::unexpected(refusal_);
  }
  now_ = now;
  try {
    balance();
    core_->apply(caller, command, now);
    balance();
  } catch (const core::Damage& damage) {
    fail({storage::Failure::Kind::damaged, damage.what()});
  }
  return {};
}

core::Time Namespace::poll(core::Now now) {
  // Nobody can settle or extend during a stop, so a lease must not run out and spend an attempt.
  if (state_ != State::stopping) {
    now_ = now;
  }
  std::vector<std::function<void()>> mail;
  {
    const std::lock_guard lock(mailbox_->mutex);
    mail.swap(mailbox_->letters);
  }
  core::Time next = core::never;
  try {
    for (const auto& handle : mail) {
      handle();
    }
    // A reply may lead its caller to submit more.
    for (submitted_ = true; core_ && std::exchange(submitted_, false);) {
      next = run_core();
    }
  } catch (const core::Damage& damage) {
    fail({storage::Failure::Kind::damaged, damage.what()});
  }
  if (state_ == State::stopping && commits_in_flight_ == 0) {
    dismiss(State::stopped, shutting_down());
  }
  send(std::exchange(dismissed_, {}));
  if (state_ == State::loading && try_at_ <= now.time) {
    acquire();
  }
  if (state_ == State::erasing && try_at_ <= now.time) {
    erase_stored();
  }
  if (state_ == State::loading || state_ == State::erasing) {
    return try_at_;
  }
  if (state_ != State::serving) {
    return core::never;
  }
  return share_ ? std::min(next, share_->reclaim(now.time)) : next;
}

core::Time Namespace::run_core() {
  balance();
  core::Effects effects = core_->advance(now_);
  balance();
  if (watcher_) {
    watcher_(effects);
  }
  // The disk is the slowest part, so it is put to work first. Small changes gather behind the
  // commit in flight, but a large batch queues at the store, which then need not wait for us.
  if (commits_allowed_ != 0 && (commits_in_flight_ == 0 || core_->batch_is_large())) {
    if (auto batch = core_->take_batch()) {
      --commits_allowed_;
      commit(std::move(*batch), [this] { core_->committed(); });
    } else if (ask_about_space_at_ <= now_.time) {
      commit({}, [] {});
    }
  }
  for (const std::string& line : effects.log) {
    logger().info("{}{}", log_prefix_, line);
  }
  for (core::ReadRequest& request : effects.reads) {
    store_.read(owner_, std::move(request.read),
                through_mailbox<storage::ReadResult>([this, id = request.id](auto result) {
                  core_->finish_read(id, std::move(result));
                }));
  }
  if (state_ == State::stopping) {
    // Nobody could settle them any more.
    std::erase_if(effects.answers, [](const core::Answer& answer) {
      return std::holds_alternative<core::Delivered>(answer.reply);
    });
  }
  send(std::move(effects.answers));
  // A commit in flight brings news of space by itself.
  return std::min(effects.next_timer, commits_in_flight_ == 0 ? ask_about_space_at_ : core::never);
}

void Namespace::balance() {
  if (share_) {
    core_->set_allowance(share_->update(core_->usage(), now_.time));
  }
}

void Namespace::stop(std::size_t most_commits) {
  stop_asked_ = true;
  if (state_ == State::loading || state_ == State::serving) {
    state_ = State::stopping;
    refusal_ = shutting_down();
    commits_allowed_ = most_commits;
  }
}

void Namespace::erase() {
  if (state_ == State::loading || state_ == State::serving) {
    state_ = State::erasing;
    try_at_ = now_.time;
    // The core goes first, since it would take a record that has gone for damage.
    drop_core();
  }
}

template <typename T, typename Handle>
storage::Store::Done<T> Namespace::through_mailbox(const Handle& handle) {
  return [this, mailbox = mailbox_, generation = generation_, handle](storage::Result<T> result) {
    auto deliver = [this, generation, handle, result = std::move(result)]() mutable {
      if (generation != generation_) {
        return;
      }
      if (result) {
        std::move(result).map(handle);
      } else {
        fail(result.error());
      }
    };
    {
      const std::lock_guard lock(mailbox->mutex);
      mailbox->letters.emplace_back(std::move(deliver));
    }
    mailbox->wake();
  };
}

void Namespace::acquire() {
  try_at_ = core::never;
  tried_at_ = now_.time;
  store_.acquire(name_, through_mailbox<storage::Ownership>([this](storage::Ownership owner) {
                   owner_ = owner;
                   commit({}, [this] { load(core::Core::range_to_load()); });
                 }));
}

void Namespace::erase_stored() {
  try_at_ = core::never;
  store_.erase(name_, through_mailbox<void>([this] { dismiss(State::erased, deleted(name_)); }));
}

void Namespace::load(storage::Range range) {
  store_.read(owner_, {.range = range},
              through_mailbox<storage::ReadResult>([this, range](storage::ReadResult result) {
                std::ranges::move(result.page, std::back_inserter(loaded_));
                if (result.more) {
                  load({loaded_.back().key + '\0', range.to, range.page_bytes});
                } else if (state_ == State::loading) {
                  core_ = std::make_unique<core::Core>(budgets_, owner_.epoch,
                                                       std::exchange(loaded_, {}), now_);
                  core_->set_space_low(space_low_);
                  state_ = State::serving;
                }
              }));
}

void Namespace::commit(storage::Batch batch, std::function<void()> then) {
  ++commits_in_flight_;
  ask_about_space_at_ = core::never;
  store_.commit(owner_, std::move(batch),
                through_mailbox<storage::Committed>(
                    [this, then = std::move(then)](storage::Committed committed) {
                      --commits_in_flight_;
                      note_space(committed.space_low);
                      then();
                    }));
}

void Namespace::note_space(bool low) {
  if (low) {
    ask_about_space_at_ = now_.time + storage_retry_gap;
  }
  if (std::exchange(space_low_, low) == low) {
    return;
  }
  if (core_) {
    core_->set_space_low(low);
  }
  if (low) {
    logger().warn("{}the disk is nearly full, so publishes to persistent queues are refused",
                  log_prefix_);
  } else {
    logger().info("{}the disk has room again", log_prefix_);
  }
}

void Namespace::send(std::vector<core::Answer> answers) {
  // Each caller is flushed in the turn of its last answer. Deliveries come last, so a confirm does
  // not wait while a large frame of them is encoded and sent.
  std::vector<Caller*> told;
  absl::flat_hash_map<Caller*, std::size_t> last_turn;
  for (core::Answer& answer : answers) {
    if (const auto found = callers_.find(answer.caller); found != callers_.end()) {
      last_turn[found->second] = told.size();
      told.push_back(found->second);
      if (std::holds_alternative<v1::Error>(answer.reply)) {
        callers_.erase(found);
      }
      told.back()->on_reply(std::move(answer.reply));
    }
  }
  for (std::size_t turn = 0; turn < told.size(); ++turn) {
    if (last_turn[told[turn]] == turn) {
      told[turn]->flush();
    }
  }
}

void Namespace::fail(const storage::Failure& failure) {
  if (failure.kind != storage::Failure::Kind::unknown || stop_asked_) {
    fatal_error_ = name_ == wire::default_namespace
                       ? failure.message
                       : fmt::format("{} (namespace {})", failure.message, name_);
    dismiss(State::stopped, shutting_down());
    return;
  }
  if (state_ == State::erasing) {
    logger().error("storage failed, so namespace {} is not deleted yet: {}", name_,
                   failure.message);
    try_at_ = now_.time + storage_retry_gap;
    return;
  }
  // The commit may or may not have happened, so only the store knows the truth now.
  if (core_) {
    logger().error(
        "storage failed, so namespace {} is loaded again and loses its {} transient "
        "messages: {}",
        name_, core_->transient_messages(), failure.message);
    try_at_ = complain_at_ = now_.time;
  } else {
    if (complain_at_ <= now_.time) {
      logger().error("namespace {} does not serve until its storage works again: {}", name_,
                     failure.message);
      complain_at_ = now_.time + complaint_gap;
    }
    // Each try may replay the log, so a slow one earns a long pause.
    try_at_ = now_.time + std::clamp<core::Duration>(4 * (now_.time - tried_at_), storage_retry_gap,
                                                     longest_retry_gap);
  }
  dismiss(State::loading, storage_unavailable());
}

void Namespace::drop_core() {
  ++generation_;
  commits_in_flight_ = 0;
  core_.reset();
  loaded_.clear();
  if (share_) {
    share_->update({}, now_.time);
  }
}

void Namespace::dismiss(State next, v1::Error refusal) {
  drop_core();
  state_ = next;
  refusal_ = std::move(refusal);
  for (const auto& [id, caller] : callers_) {
    dismissed_.push_back({id, refusal_});
  }
}

}  // namespace weir::runtime
