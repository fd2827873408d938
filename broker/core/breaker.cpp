#include "broker/core/breaker.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "broker/core/consumers.h"
#include "proto/wire/text.h"

namespace weir::core {

Breaker::Breaker(Context& context, Schedule& timers, Serial serial, std::string label,
                 v1::BreakerSettings settings)
    : context_(context),
      timers_(timers),
      serial_(serial),
      label_(std::move(label)),
      settings_(std::move(settings)) {}

void Breaker::configure(const v1::BreakerSettings& settings) {
  if (settings.SerializeAsString() == settings_.SerializeAsString()) {
    return;
  }
  context_.log.push_back(fmt::format("{} takes the settings of its newest consumer: {}", label_,
                                     settings.ShortDebugString()));
  settings_ = settings;
  if (state_ == v1::Breaker::OPEN) {
    set_timer(open_until());
  }
  alert_members(true);
}

void Breaker::join(Consumer& consumer) {
  members_.emplace(consumer.id, &consumer);
  // Each receive is new, and would otherwise always be the least recently probed.
  consumer.probed = consumer.is_receive() ? context_.last_turn : 0;
}

void Breaker::leave(Consumer& consumer) {
  members_.erase(consumer.id);
  if (wants_probe()) {
    alert_members(false);
  }
}

Consumer* Breaker::next_prober() const {
  Consumer* next = nullptr;
  for (const auto& [id, member] : members_) {
    if ((next == nullptr || member->probed < next->probed) && member->peers->could_serve(*member)) {
      next = member;
    }
  }
  return next;
}

void Breaker::probe_sent(Consumer& prober, std::uint64_t turn) {
  prober.probed = probe_ = turn;
  set_timer(context_.now.time + (settings_.has_probe_timeout()
                                     ? wire::from_proto(settings_.probe_timeout())
                                     : prober.terms.handler_timeout));
}

bool Breaker::counts(std::string_view error_type) const {
  const auto& types = settings_.error_types();
  return types.empty() || std::find(types.begin(), types.end(), error_type) != types.end();
}

bool Breaker::is_late(std::uint64_t turn) const {
  // An earlier core's delivery came before any move, though its turn is the higher.
  return turn >= Receipt::turn_limit ? !transitions_.empty() : turn <= late_until_;
}

void Breaker::recover(std::uint64_t turn) {
  if (closed() && !is_late(turn) && !settings_.has_window()) {
    failures_.clear();
  } else if (turn == probe_ && ++probes_passed_ >= settings_.probes()) {
    move_to(v1::Breaker::CLOSED, probes_passed_ == 1
                                     ? "a probe succeeded"
                                     : fmt::format("{} probes succeeded", probes_passed_));
  }
}

void Breaker::failed(std::uint64_t turn, std::string_view error_type) {
  const auto of_type = [&] {
    return error_type.empty() ? "" : fmt::format(" ({})", wire::quote(error_type));
  };
  if (turn == probe_) {
    move_to(v1::Breaker::OPEN, "a probe failed" + of_type());
  }
  if (!closed() || forced_ || is_late(turn)) {
    return;
  }
  const Time now = context_.now.time;
  failures_.push_back(now);
  while (settings_.has_window() && failures_.front() + wire::from_proto(settings_.window()) < now) {
    failures_.pop_front();
  }
  if (const std::size_t count = failures_.size(); count >= settings_.threshold()) {
    const char* manner = settings_.has_window() ? "within the window" : "in a row";
    move_to(v1::Breaker::OPEN,
            (count == 1 ? "a failure" : fmt::format("{} failures {}", count, manner)) + of_type());
  }
}

void Breaker::replace_probe() {
  probe_ = 0;
  set_timer(never);
  alert_members(false);
}

void Breaker::on_timer() {
  if (state_ == v1::Breaker::OPEN) {
    move_to(v1::Breaker::HALF_OPEN, "its trip_timeout has passed");
  } else {
    move_to(v1::Breaker::OPEN, "a probe took longer than its probe_timeout");
  }
}

void Breaker::force(std::optional<bool> open) {
  forced_ = open.has_value();
  move_to(open.value_or(false) ? v1::Breaker::OPEN : v1::Breaker::CLOSED,
          forced_ ? "an operator forced it" : "an operator reset it");
}

void Breaker::move_to(v1::Breaker::Position state, std::string cause) {
  constexpr std::size_t most_transitions = 16;
  trips_ += closed() && state == v1::Breaker::OPEN ? 1 : 0;
  state_ = state;
  since_ = context_.now.time;
  failures_.clear();
  late_until_ = context_.last_turn;
  probe_ = 0;
  probes_passed_ = 0;
  set_timer(open_until());

  const std::string words =
      absl::StrReplaceAll(absl::AsciiStrToLower(v1::Breaker::Position_Name(state)), {{"_", " "}});
  context_.log.push_back(fmt::format("{} is {}: {}", label_, words, cause));
  if (transitions_.size() == most_transitions) {
    transitions_.erase(transitions_.begin());
  }
  v1::Breaker::Transition& transition = transitions_.emplace_back();
  transition.set_state(state);
  *transition.mutable_time() = wire::to_proto(context_.now.wall);
  transition.set_cause(std::move(cause));
  alert_members(true);
}

Time Breaker::open_until() const {
  return state_ == v1::Breaker::OPEN && !forced_
             ? since_ + wire::from_proto(settings_.trip_timeout())
             : never;
}

void Breaker::alert_members(bool news) {
  const v1::Breaker description = news ? describe() : v1::Breaker();
  for (const auto& [id, member] : members_) {
    member->peers->reconsider(*member);
    if (news && member->is_subscribed()) {
      context_.journal.answer_now(id, description);
    }
  }
}

void Breaker::set_timer(Time time) {
  timers_.erase({timer_, serial_});
  timer_ = time;
  if (time != never) {
    timers_.emplace(std::pair(time, serial_), this);
  }
}

v1::Breaker Breaker::describe(bool with_history) const {
  const Now& now = context_.now;
  v1::Breaker breaker;
  *breaker.mutable_settings() = settings_;
  breaker.set_state(state_);
  breaker.set_forced(forced_);
  if (open_until() != never) {
    *breaker.mutable_open_until() = wire::to_proto(now.wall + (open_until() - now.time));
  }
  const Time counted_from =
      settings_.has_window() ? now.time - wire::from_proto(settings_.window()) : Time();
  breaker.set_failures(failures_.end() - std::ranges::lower_bound(failures_, counted_from));
  breaker.set_consumers(members_.size());
  breaker.set_trips(trips_);
  const bool all = with_history || transitions_.empty();
  breaker.mutable_transitions()->Add(all ? transitions_.begin() : transitions_.end() - 1,
                                     transitions_.end());
  return breaker;
}

}  // namespace weir::core
