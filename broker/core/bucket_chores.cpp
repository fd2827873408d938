#include "broker/core/bucket_chores.h"

#include <algorithm>
#include <utility>

#include "broker/core/keys.h"

namespace weir::core {

Time BucketChores::step() {
  constexpr std::size_t most_chores = 16;
  while (chores_.size() < most_chores) {
    Bucket* bucket = buckets_.next_chore();
    if (bucket == nullptr) {
      break;
    }
    // One that is under way schedules its bucket again when it ends.
    if (const auto [chore, added] = chores_.try_emplace(bucket->id()); added) {
      begin(*bucket, chore->second);
    }
  }
  for (auto next = chores_.begin(); next != chores_.end();) {
    context_.journal.start_command();
    Bucket* bucket = buckets_.find(next->first);
    next = bucket == nullptr || advance(*bucket, next->second) ? chores_.erase(next) : ++next;
  }
  return chores_.size() < most_chores ? buckets_.next_timer() : never;
}

void BucketChores::begin(Bucket& bucket, Chore& chore) {
  bucket.begin_expiring();
  chore.sweeping = bucket.name().empty();
  chore.after = bucket.persistent() ? bucket.written() : 0;
  chore.from = chore.sweeping ? keys::whole_bucket(bucket.id()).from
                              : keys::entry_expiry(bucket.id(), bucket.earliest_expiry(), "");
}

bool BucketChores::advance(Bucket& bucket, Chore& chore) {
  if (!chore.page && chore.after <= context_.journal.durable() &&
      !std::exchange(chore.reading, true)) {
    const Budgets& budgets = context_.budgets;
    const storage::Range range{chore.from, keys::whole_bucket(bucket.id()).to,
                               chore.sweeping ? budgets.chunk_bytes : budgets.page_bytes};
    if (bucket.persistent()) {
      context_.journal.read({.range = range}, ForBucket{bucket.id()});
    } else {
      chore.page = bucket.page(range);
    }
  }
  return chore.page && (chore.sweeping ? sweep(bucket, chore) : expire(bucket, chore));
}

void BucketChores::take_page(const ForBucket& purpose, storage::ReadResult page) {
  if (const auto found = chores_.find(purpose.bucket); found != chores_.end()) {
    found->second.page = std::move(page);
  }
}

bool BucketChores::sweep(Bucket& bucket, Chore& chore) {
  const storage::ReadResult result = *std::exchange(chore.page, std::nullopt);
  for (const storage::Record& record : result.page) {
    context_.journal.batch().erase(record.key);
  }
  if (!result.more) {
    buckets_.forget(bucket);
    return true;
  }
  chore.from = result.page.back().key + '\0';
  chore.after = context_.journal.open();
  chore.reading = false;
  return false;
}

bool BucketChores::expire(Bucket& bucket, Chore& chore) {
  if (bucket.name().empty()) {
    buckets_.schedule(bucket);
    return true;
  }
  std::vector<storage::Record>& page = chore.page->page;
  if (!std::exchange(chore.chosen, true)) {
    const auto is_due = [this](const storage::Record& each) {
      return keys::entry_expiry_of(each.key).first <= context_.now.time;
    };
    const auto rest = std::ranges::find_if_not(page, is_due);
    if (rest != page.end() || chore.page->more) {
      chore.next = keys::entry_expiry_of((rest != page.end() ? *rest : page.back()).key).first;
    }
    page.erase(rest, page.end());
    for (std::size_t i = 0; i < page.size() && bucket.persistent(); ++i) {
      chore.entries.push_back(records_.pin(keys::in_bucket(
          bucket.id(), keys::BucketPart::entry, keys::entry_expiry_of(page[i].key).second)));
    }
    records_.load(chore.entries);
  }
  if (!std::ranges::all_of(chore.entries, [](const auto& node) { return node->second.loaded; })) {
    return false;
  }
  const std::uint64_t revision = page.empty() ? 0 : buckets_.take_revision();
  for (const storage::Record& record : page) {
    const auto [time, key] = keys::entry_expiry_of(record.key);
    if (const auto entry = bucket.find(key); entry && expiry_of(*entry) == time) {
      buckets_.erase(bucket, key, v1::Change::EXPIRED, revision);
    } else {
      bucket.erase_record(record.key);
    }
  }
  buckets_.watches().flush();
  buckets_.reschedule(bucket, chore.next);
  return true;
}

}  // namespace weir::core
