#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/executor.h"
#include "weir/message.h"
#include "weir/result.h"
#include "weir/transaction.h"

namespace weir {

/// A setting that is left out is not compared with an existing bucket's.
struct BucketSettings {
  /// Keeps entries in memory only. Default false.
  std::optional<bool> transient{};
  /// The TTL of an entry that is put with none. Default 0, which is unlimited.
  std::optional<Duration> ttl{};
};

struct BucketInfo {
  std::string name;
  BucketSettings settings;
  std::uint64_t entries = 0;
  /// Of its keys and values.
  std::uint64_t bytes = 0;
  std::uint32_t watchers = 0;
};

struct Entry {
  std::string key;
  /// Left out in a list, and in a watch with `keys_only`.
  std::string value;
  /// Revisions rise, with gaps, and are never reused.
  std::uint64_t revision = 0;
  std::optional<Timestamp> expire_time;
  /// Of its value.
  std::size_t size = 0;
};

struct ListOptions {
  /// Only keys that start with this.
  std::string prefix{};
  /// The most entries in the page: 1 to 1,000. It may hold fewer, or none, and not be the last.
  std::uint32_t page_size = 1000;
  /// From the previous page. Empty starts at the first key.
  std::string page_token{};
};

struct EntryPage {
  std::vector<Entry> entries;
  /// Empty on the last page.
  std::string next_page_token;
};

struct Change {
  enum class Kind : std::uint8_t { put, erased, expired };

  Kind kind = Kind::put;
  /// Unless it was put, only its key and the revision of the change.
  Entry entry;
};

struct WatchOptions {
  /// Only keys that start with this.
  std::string prefix{};
  bool keys_only = false;
  /// Runs the callbacks, one at a time. Default: a thread of the watch's own.
  Executor executor{};
  /// Told that changes may have been missed, through a lost connection or by falling 24 MiB behind.
  /// None is from then on, so read afresh what you need. Without it, `on_error` is told.
  std::function<void()> on_gap{};
  /// Told of a lost connection, and of what ends the watch, such as the deletion of its bucket.
  std::function<void(const Error&)> on_error{};
};

namespace detail {
class LocalCopies;
class Session;
class Watcher;
}  // namespace detail

/// Tells of a bucket's changes until it is destroyed, reconnecting whenever it must.
class Watch {
 public:
  /// For the SDK's use; call `Bucket::watch`.
  explicit Watch(std::shared_ptr<detail::Watcher> watcher) : watcher_(std::move(watcher)) {}
  Watch(Watch&&) noexcept = default;
  Watch& operator=(Watch&&) noexcept = default;
  /// Waits for a callback that is running, for up to the client's `timeout`. No other starts.
  ~Watch() = default;

 private:
  std::shared_ptr<detail::Watcher> watcher_;
};

struct CacheOptions {
  /// When its copies take more, the least recently read go.
  std::size_t max_bytes = std::size_t{16} << 20;
};

class CachedReader;

/// A bucket by its name. It is cheap to copy, and any thread may call. Calls from many threads
/// share frames and syncs.
class Bucket {
 public:
  /// For the SDK's use; call `Client::bucket`.
  Bucket(std::shared_ptr<detail::Session> session, std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Empty if there is no such key. It shows every write that has been answered, and first waits
  /// for those that this client's handlers have returned with their acks.
  Result<std::optional<Entry>> get(std::string_view key) const;
  /// Returns the new revision once it is stored. A failure means that nothing changed, unless the
  /// reason is "OUTCOME_UNKNOWN".
  Result<std::uint64_t> put(std::string_view key, std::string_view value,
                            const PutOptions& options = {}) const;
  /// Succeeds if the key is not there, unless it had to have a revision.
  Result<> erase(std::string_view key, std::optional<std::uint64_t> if_revision = {}) const;
  /// Entries in order of key, without their values.
  Result<EntryPage> list(const ListOptions& options = {}) const;

  /// Returns once the broker has accepted. Each change from then on is told in order, once it is
  /// stored. The callbacks may call the SDK, and must not throw.
  Result<Watch> watch(WatchOptions options, std::function<void(const Change&)> on_change) const;
  [[nodiscard]] CachedReader cached(const CacheOptions& options = {}) const;

 private:
  friend class CachedReader;

  std::shared_ptr<detail::Session> session_;
  std::string name_;
};

/// Reads a bucket through local copies, of absent keys too. A change drops its key's copy, and a
/// lost connection drops them all. So a copy is stale for as long as word of a change takes to
/// come, your own included: where that matters, make a write conditional on its revision. Copies
/// of a reader share their cache, and any thread may call.
class CachedReader {
 public:
  /// For the SDK's use; call `Bucket::cached`.
  CachedReader(Bucket bucket, const CacheOptions& options);

  Result<std::optional<Entry>> get(std::string_view key) const;
  /// Drops the key's copy, so that the next `get` asks the broker.
  void forget(std::string_view key) const;

 private:
  Bucket bucket_;
  std::shared_ptr<detail::LocalCopies> copies_;
  std::shared_ptr<detail::Watcher> watcher_;
};

}  // namespace weir
