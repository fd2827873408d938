#include "broker/runtime/directory.h"

#include <algorithm>
#include <utility>

#include "broker/core/settings.h"
#include "broker/runtime/logger.h"
#include "proto/wire/text.h"

namespace weir::runtime {
namespace {

tl::unexpected<v1::Error> no_such_namespace(std::string_view name) {
  return wire::refuse(v1::NAMESPACE_NOT_FOUND,
                      "there is no namespace named {}; create it, or use another",
                      wire::quote(name));
}

}  // namespace

Directory::Directory(storage::Store& store, const core::Budgets& budgets, std::size_t most_threads,
                     std::function<void()> ring)
    : store_(store),
      budgets_(budgets),
      most_threads_(std::max<std::size_t>(most_threads, 1)),
      pool_(budgets),
      home_(clock_, std::move(ring)) {}

void Directory::start() {
  store_.list([this](const storage::Result<std::vector<std::string>>& names) {
    home_.post([this, names] { load(names); });
  });
}

void Directory::load(const storage::Result<std::vector<std::string>>& names) {
  if (!names) {
    fail(names.error().message);
  }
  if (stopping_) {
    return;
  }
  add(std::string(wire::default_namespace), Phase::present);
  for (const std::string& name : *names) {
    if (name != wire::default_namespace) {
      add(name, Phase::present);
    }
  }
}

void Directory::stop() {
  if (std::exchange(stopping_, true)) {
    return;
  }
  for (const auto& [name, entry] : entries_) {
    entry.resident->loop().post([resident = entry.resident] { resident->stop(); });
  }
}

void Directory::join() {
  for (LoopThread& thread : threads_) {
    thread.join();
  }
}

core::Result<std::shared_ptr<Resident>> Directory::find(std::string_view name) const {
  const auto found = entries_.find(name.empty() ? wire::default_namespace : name);
  if (found == entries_.end() || found->second.phase == Phase::creating) {
    return no_such_namespace(name);
  }
  return found->second.resident;
}

std::vector<std::string> Directory::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.phase != Phase::creating) {
      names.push_back(name);
    }
  }
  return names;
}

void Directory::create(const std::string& name, const Done& done) {
  const auto found = entries_.find(name);
  if (const core::Result<> allowed = check_change(name); !allowed) {
    done(allowed);
  } else if (found != entries_.end() && found->second.phase == Phase::present) {
    done({});
  } else if (found != entries_.end()) {
    found->second.waiting.emplace_back([this, name, done] { create(name, done); });
  } else if (entries_.size() >= max_namespaces) {
    done(wire::refuse(v1::TOO_MANY_NAMES,
                      "namespace {} cannot be created, since a broker has at most {}; delete one",
                      wire::quote(name), max_namespaces));
  } else {
    add(name, Phase::creating).done = done;
  }
}

void Directory::erase(const std::string& name, const Done& done) {
  const auto found = entries_.find(name);
  if (const core::Result<> allowed = check_change(name); !allowed) {
    done(allowed);
  } else if (name == wire::default_namespace) {
    done(wire::refuse(v1::INVALID_REQUEST,
                      "namespace {} cannot be deleted; delete its queues and topics instead",
                      wire::quote(name)));
  } else if (found == entries_.end()) {
    done(no_such_namespace(name));
  } else if (Entry& entry = found->second; entry.phase != Phase::present) {
    entry.waiting.emplace_back([this, name, done] { erase(name, done); });
  } else {
    entry.phase = Phase::deleting;
    entry.done = done;
    set_loading(entry, false);
    entry.resident->loop().post([resident = entry.resident] { resident->erase(); });
  }
}

core::Result<> Directory::check_change(const std::string& name) const {
  // Requests pile up only while storage keeps failing.
  constexpr std::size_t most_waiting = 1000;
  if (stopping_) {
    return tl::unexpected(shutting_down());
  }
  if (const auto found = entries_.find(name);
      found != entries_.end() && found->second.waiting.size() == most_waiting) {
    return tl::unexpected(storage_unavailable());
  }
  return core::check_name(name);
}

Directory::Entry& Directory::add(const std::string& name, Phase phase) {
  Loop& loop = name == wire::default_namespace ? home_ : least_loaded();
  Entry& entry =
      entries_[name] = {std::make_shared<Resident>(loop, name, store_, budgets_, pool_), phase};
  ++running_;
  set_loading(entry, phase == Phase::present);
  loop.admit(entry.resident, [this](const Namespace& space) {
    home_.post([this, name = space.name(), state = space.state(), error = space.fatal_error()] {
      if (error) {
        fail(*error);
      }
      note_state(name, state);
    });
  });
  return entry;
}

Loop& Directory::least_loaded() {
  std::map<const Loop*, std::size_t> residents;
  for (const auto& [name, entry] : entries_) {
    ++residents[&entry.resident->loop()];
  }
  const auto residents_of = [&](LoopThread& thread) { return residents[&thread.loop()]; };
  const auto least = std::ranges::min_element(threads_, {}, residents_of);
  if (threads_.size() < most_threads_ && (threads_.empty() || residents_of(*least) != 0)) {
    return threads_.emplace_back(clock_).loop();
  }
  return least->loop();
}

void Directory::note_state(const std::string& name, Namespace::State state) {
  using State = Namespace::State;
  Entry& entry = entries_.at(name);
  set_loading(entry, entry.phase == Phase::present && state != State::serving);
  running_ -= state == State::stopped || state == State::erased ? 1 : 0;
  const bool created = entry.phase == Phase::creating && state == State::serving;
  const bool deleted = state == State::erased;
  if (!entry.done || (!created && !deleted && state != State::stopped)) {
    return;
  }
  const Done done = std::exchange(entry.done, {});
  const std::vector<Loop::Task> waiting = std::exchange(entry.waiting, {});
  if (created) {
    entry.phase = Phase::present;
    logger().info("namespace {} is created", name);
    done({});
  } else if (deleted) {
    entries_.erase(name);
    logger().info("namespace {} is deleted", name);
    done({});
  } else {
    done(tl::unexpected(shutting_down()));
  }
  for (const Loop::Task& request : waiting) {
    request();
  }
}

void Directory::set_loading(Entry& entry, bool loading) {
  loading_ -= entry.loading ? 1 : 0;
  entry.loading = loading;
  loading_ += entry.loading ? 1 : 0;
}

void Directory::fail(const std::string& error) {
  if (!fatal_error_) {
    fatal_error_ = error;
  }
  stop();
}

}  // namespace weir::runtime
