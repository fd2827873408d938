#pragma once

#include <doctest/doctest.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/runtime/directory.h"
#include "storage/rocksdb/open.h"
#include "tests/storage/power_cut.h"
#include "tests/support/eventually.h"
#include "tests/support/scratch.h"

namespace weir::test {

inline constexpr v1::Reason succeeded = v1::REASON_UNSPECIFIED;

/// Submits commands one after another, on the namespace's thread, until they run out or one is
/// refused.
class Script final : public runtime::Caller {
 public:
  /// Gives the command that follows this many answers.
  using Next = std::function<std::optional<core::Command>(int answers)>;

  Script(std::shared_ptr<runtime::Resident> space, Next next)
      : space_(std::move(space)), next_(std::move(next)) {
    space_->loop().post([this] {
      id_ = space_->attach(*this);
      go_on();
    });
  }

  std::atomic<int> answers = 0;
  std::atomic<v1::Reason> refusal = succeeded;

 private:
  void go_on() {
    const std::optional<core::Command> command = next_(answers);
    if (!command) {
      space_->detach(id_);
    } else if (const core::Result<> taken = space_->submit(id_, *command); !taken) {
      space_->detach(id_);
      refusal = taken.error().reason();
    }
  }

  void on_reply(core::Reply reply) override {
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      refusal = error->reason();
    } else {
      ++answers;
      go_on();
    }
  }

  std::shared_ptr<runtime::Resident> space_;
  Next next_;
  core::CallerId id_{};
};

/// A directory with two threads, on a disk that can fail. The test's thread is its home.
struct Running {
  explicit Running(const core::Budgets& own_budgets = {}) : budgets(own_budgets) {
    spdlog::set_level(spdlog::level::off);
    start();
  }
  ~Running() { stop(); }

  void start() {
    store = storage::open_rocksdb(folder.path(), disk.env()).value();
    directory.emplace(*store, budgets, 2, [] {});
    directory->start();
    until([&] { return directory->serving(); });
  }

  void stop() {
    disk.release_syncs();
    directory->stop();
    until([&] { return directory->stopped(); });
    directory->join();
    store.reset();
    scripts.clear();
  }

  void until(const std::function<bool()>& condition) {
    CHECK(eventually([&] {
      static_cast<void>(directory->home().turn(true));
      return condition();
    }));
  }

  runtime::Directory::Done note() {
    return [this](const core::Result<>& result) {
      outcomes.push_back(result ? succeeded : result.error().reason());
    };
  }

  void create(const std::string& name) {
    const std::size_t before = outcomes.size();
    directory->create(name, note());
    until([&] { return outcomes.size() > before; });
  }

  Script& play(const std::string& name, Script::Next next) {
    return scripts.emplace_back(directory->find(name).value(), std::move(next));
  }

  Script& send(const std::string& name, const core::Command& command) {
    return play(name, [command](int answers) {
      return answers == 0 ? std::optional(command) : std::nullopt;
    });
  }

  /// Waits for it to succeed.
  void ask(const std::string& name, const core::Command& command) {
    const Script& script = send(name, command);
    until([&] { return script.answers == 1; });
  }

  core::Budgets budgets;
  Scratch folder;
  PowerCut disk{1};
  std::unique_ptr<storage::Store> store;
  std::optional<runtime::Directory> directory;
  std::list<Script> scripts;
  std::vector<v1::Reason> outcomes;
};

}  // namespace weir::test
