#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "client/src/watcher.h"
#include "weir/bucket.h"

namespace weir {
namespace detail {

/// The cache of a `CachedReader`. A read reserves its key's place before it asks the broker, and a
/// change cancels that, so an answer that a change has overtaken is not kept.
class LocalCopies final : public Watcher::Sink {
 public:
  using Ticket = std::uint64_t;
  /// A copy, or else the ticket with which to `keep` one.
  using Lookup = tl::expected<std::optional<Entry>, Ticket>;

  explicit LocalCopies(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  Lookup find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      const Copy& copy = *found->second;
      if (copy.ticket != 0) {
        return tl::unexpected(copy.ticket);
      }
      if (!copy.entry || !copy.entry->expire_time ||
          *copy.entry->expire_time > std::chrono::system_clock::now()) {
        by_use_.splice(by_use_.end(), by_use_, found->second);
        return copy.entry;
      }
      drop(key);
    }
    ++last_ticket_;
    if (watching_) {
      add({std::string(key), std::nullopt, last_ticket_});
    }
    return tl::unexpected(last_ticket_);
  }

  void keep(std::string_view key, Ticket ticket, const std::optional<Entry>& entry) {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_key_.find(key);
        found != by_key_.end() && found->second->ticket == ticket) {
      drop(key);
      add({std::string(key), entry, 0});
    }
  }

  void forget(std::string_view key) {
    const std::lock_guard lock(mutex_);
    drop(key);
  }

  void on_start() override {
    const std::lock_guard lock(mutex_);
    watching_ = true;
  }

  void on_changes(std::vector<Change> changes) override {
    const std::lock_guard lock(mutex_);
    for (const Change& change : changes) {
      drop(change.entry.key);
    }
  }

  void on_lost(const Error& /*error*/) override {
    const std::lock_guard lock(mutex_);
    watching_ = false;
    by_key_.clear();
    by_use_.clear();
    bytes_ = 0;
  }

 private:
  struct Copy {
    std::string key;
    std::optional<Entry> entry;
    /// Zero unless it is only a reservation.
    Ticket ticket = 0;

    [[nodiscard]] std::size_t bytes() const {
      return 2 * (sizeof(Copy) + key.size()) + (entry ? entry->value.size() : 0);
    }
  };

  void add(Copy copy) {
    if (copy.bytes() > max_bytes_) {
      return;
    }
    bytes_ += copy.bytes();
    const auto added = by_use_.insert(by_use_.end(), std::move(copy));
    by_key_.emplace(added->key, added);
    while (bytes_ > max_bytes_) {
      drop(by_use_.front().key);
    }
  }

  void drop(std::string_view key) {
    if (const auto found = by_key_.extract(key)) {
      bytes_ -= found.mapped()->bytes();
      by_use_.erase(found.mapped());
    }
  }

  const std::size_t max_bytes_;
  std::mutex mutex_;
  bool watching_ = false;
  Ticket last_ticket_ = 0;
  std::list<Copy> by_use_;
  std::map<std::string_view, std::list<Copy>::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace detail

CachedReader Bucket::cached(const CacheOptions& options) const {
  return {*this, options};
}

CachedReader::CachedReader(Bucket bucket, const CacheOptions& options)
    : bucket_(std::move(bucket)),
      copies_(std::make_shared<detail::LocalCopies>(options.max_bytes)),
      // A name that cannot be sent fails each read too.
      watcher_(detail::Watcher::start(bucket_.session_, bucket_.name_, {.keys_only = true}, copies_,
                                      true)
                   .value_or(nullptr)) {}

Result<std::optional<Entry>> CachedReader::get(std::string_view key) const {
  auto copy = copies_->find(key);
  if (copy) {
    return *std::move(copy);
  }
  auto entry = bucket_.get(key);
  if (entry) {
    copies_->keep(key, copy.error(), *entry);
  }
  return entry;
}

void CachedReader::forget(std::string_view key) const {
  copies_->forget(key);
}

}  // namespace weir
