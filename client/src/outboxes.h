#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace weir::detail {

class Outbox;
class Session;

/// Each has a stream of its own, so the least recently used is closed to make room for another.
inline constexpr std::size_t max_shared_outboxes = 16'384;

/// The outboxes that calls of `Client::publish` share, one for each destination. Any thread may
/// call.
class Outboxes {
 public:
  explicit Outboxes(Session& session) : session_(session) {}

  /// The outbox stays open at least as long as the pointer is kept.
  [[nodiscard]] std::shared_ptr<Outbox> find(std::string_view destination);

 private:
  struct Entry {
    std::shared_ptr<Outbox> outbox;
    std::uint64_t last_use;
  };

  Session& session_;
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace weir::detail
