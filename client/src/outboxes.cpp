#include "client/src/outboxes.h"

#include <algorithm>

#include "client/src/outbox.h"

namespace weir::detail {

std::shared_ptr<Outbox> Outboxes::find(std::string_view destination) {
  const std::lock_guard lock(mutex_);
  auto found = entries_.find(destination);
  if (found == entries_.end()) {
    if (entries_.size() == max_shared_outboxes) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    const auto outbox = std::make_shared<Outbox>(session_, destination, PublisherOptions{});
    // Counts users apart from the SDK's own threads, and closes the outbox after the last.
    std::shared_ptr<Outbox> users(outbox.get(), [outbox](Outbox* /*same*/) { outbox->close(); });
    found = entries_.emplace(destination, Entry{std::move(users), 0}).first;
  }
  found->second.last_use = ++uses_;
  return found->second.outbox;
}

}  // namespace weir::detail
