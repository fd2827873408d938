#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/runtime/loop.h"
#include "broker/runtime/loop_thread.h"

namespace weir::runtime {

/// All the namespaces of a store: it starts them, spreads them over threads, and creates and
/// deletes them. The thread that runs `home` makes all calls and gets all answers. The default
/// namespace lives there too, and no other, so none can hold up the network.
class Directory {
 public:
  using Done = std::function<void(core::Result<>)>;

  static constexpr std::size_t max_namespaces = 1000;

  /// It starts up to `most_threads` as they are needed. `ring` is for `home`. Destroy the store
  /// first, after `join`.
  Directory(storage::Store& store, const core::Budgets& budgets, std::size_t most_threads,
            std::function<void()> ring);

  [[nodiscard]] Loop& home() { return home_; }

  /// Loads all that are stored, and the default.
  void start();
  /// Each namespace answers what it has taken, and stops.
  void stop();
  /// Ends the other threads, once no caller is left on them.
  void join();

  /// Whether every namespace serves, apart from those that are being created or deleted.
  [[nodiscard]] bool serving() const { return !stopping_ && !entries_.empty() && loading_ == 0; }
  [[nodiscard]] bool stopped() const { return stopping_ && running_ == 0; }
  /// Why it stopped by itself, if it did.
  [[nodiscard]] const std::optional<std::string>& fatal_error() const { return fatal_error_; }

  /// The empty name stands for the default.
  [[nodiscard]] core::Result<std::shared_ptr<Resident>> find(std::string_view name) const;
  /// In order.
  [[nodiscard]] std::vector<std::string> names() const;

  /// Each is answered once it is durable, which may be before it returns. Changes to one name take
  /// effect in order.
  void create(const std::string& name, const Done& done);
  void erase(const std::string& name, const Done& done);

 private:
  enum class Phase : std::uint8_t { creating, present, deleting };

  struct Entry {
    std::shared_ptr<Resident> resident;
    Phase phase;
    /// Whether it counts in `loading_`.
    bool loading = false;
    /// Answers the request that it is being created or deleted for.
    Done done;
    /// Later requests, to be made again after that.
    std::vector<Loop::Task> waiting;
  };

  void load(const storage::Result<std::vector<std::string>>& names);
  Entry& add(const std::string& name, Phase phase);
  [[nodiscard]] Loop& least_loaded();
  [[nodiscard]] core::Result<> check_change(const std::string& name) const;
  void note_state(const std::string& name, Namespace::State state);
  void set_loading(Entry& entry, bool loading);
  void fail(const std::string& error);

  storage::Store& store_;
  const core::Budgets budgets_;
  const std::size_t most_threads_;
  const Clock clock_;
  Pool pool_;
  Loop home_;
  std::deque<LoopThread> threads_;

  std::map<std::string, Entry, std::less<>> entries_;
  /// Namespaces that are present and do not serve.
  std::size_t loading_ = 0;
  /// Namespaces that have neither stopped nor been erased.
  std::size_t running_ = 0;
  bool stopping_ = false;
  std::optional<std::string> fatal_error_;
};

}  // namespace weir::runtime
