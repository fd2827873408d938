#include "tests/simulation/bucket.h"

#include <algorithm>

#include "tests/simulation/trace.h"
#include "tests/simulation/views.h"

namespace weir::simulation {

void check_entry(const v1::Entry& told, const Entry& entry, const Now& now) {
  const Time expires = told.has_expire_time() ? wire::from_proto(told.expire_time()) : core::never;
  require(entry.value && told.revision() == entry.revision && told.size() == entry.value->size() &&
              is_near(expires, entry.expires, now),
          "key {} is shown with another revision than {}, size or TTL", told.key(), entry.revision);
}

void check_found(const core::Reply& reply, const Entry& entry, const Now& now) {
  const auto* found = std::get_if<core::Found>(&reply);
  require(found != nullptr, "the entry of revision {} is not found", entry.revision);
  check_entry(found->entry, entry, now);
  require((found->large_value ? *found->large_value : found->entry.value()) == *entry.value,
          "key {} has another value", found->entry.key());
}

void check_bucket(const v1::Bucket& told, const Bucket& bucket, std::size_t watchers, Look look) {
  require(told.settings().SerializeAsString() == bucket.settings.SerializeAsString() &&
              told.watchers() == watchers,
          "bucket {} has other settings or watchers", told.name());
  Amount least;
  Amount most;
  for (const auto& [key, entry] : bucket.entries) {
    const Amount own =
        entry.value ? Amount{1, std::ssize(key) + std::ssize(*entry.value)} : Amount();
    least = least + (entry.lives(look.end) ? own : Amount());
    most = most + (entry.lives(look.end) || !look.quiet ? own : Amount());
  }
  const auto is_between = [](std::int64_t low, std::uint64_t count, std::int64_t high) {
    return std::cmp_less_equal(low, count) && std::cmp_less_equal(count, high);
  };
  require(is_between(least.messages, told.entries(), most.messages) &&
              is_between(least.bytes, told.bytes(), most.bytes),
          "bucket {} counts {} entries of {} bytes, not {} to {} of {} to {}", told.name(),
          told.entries(), told.bytes(), least.messages, most.messages, least.bytes, most.bytes);
}

void check_page(const v1::ListEntriesResponse& page, const v1::ListEntriesRequest& request,
                const Bucket& before, const Bucket& after, Look look) {
  const std::string& end = page.next_page_token();
  const auto is_covered = [&](const std::string& key) {
    return key.starts_with(request.prefix()) && key > request.page_token() &&
           (end.empty() || key <= end);
  };
  require(std::cmp_less_equal(page.entries_size(), request.page_size()) &&
              (end.empty() || end > request.page_token()),
          "a list's page is too long, or gets no further");
  std::string previous;
  for (const v1::Entry& told : page.entries()) {
    const std::string& key = told.key();
    require(is_covered(key) && std::exchange(previous, key) < key && told.value().empty(),
            "a list shows key {} out of place, or with its value", key);
    const Entry old = before.find(key);
    const Entry latest = after.find(key);
    require(old.revision <= told.revision() && told.revision() <= latest.revision,
            "a list shows key {} at a revision that it did not have meanwhile", key);
    for (const Entry& entry : {old, latest}) {
      if (entry.revision == told.revision()) {
        require(entry.lives(look.start.time), "a list shows key {}, which is gone", key);
        check_entry(told, entry, look.start);
      }
    }
  }
  for (const auto& [key, entry] : after.entries) {
    require(!is_covered(key) || !entry.lives(look.end) ||
                entry.revision != before.find(key).revision ||
                std::ranges::count(page.entries(), key, &v1::Entry::key) != 0,
            "key {} is missing from a list", key);
  }
}

}  // namespace weir::simulation
