#include "broker/core/expiries.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "broker/core/backlog.h"

namespace weir::core {
namespace {

keys::Expiry expiry_at(Time time, const Reference& reference) {
  return {time, reference.lane, reference.place};
}

bool can_expire(const Reference& reference) {
  return reference.alarm != never && reference.lane != LaneKind::delayed;
}

}  // namespace

void Expiries::restore(const stored::Backlog& saved) {
  if (saved.has_earliest_expiry()) {
    cold_.time = time_at(saved.earliest_expiry());
  }
}

void Expiries::save(stored::Backlog& saved) const {
  const Time earliest = std::min(
      {cold_.time, reading_from_.value_or(never), stored_.empty() ? never : *stored_.begin()});
  if (earliest != never && backlog_.messages() != 0) {
    saved.set_earliest_expiry(earliest.time_since_epoch().count());
  }
}

void Expiries::restore(Reference& reference) {
  if (can_expire(reference)) {
    set_stored_expiry(reference, reference.alarm);
  }
}

void Expiries::arm(const Reference& reference) {
  if (can_expire(reference)) {
    alarms_.insert(expiry_at(reference.alarm, reference));
  }
}

void Expiries::disarm(const Reference& reference) {
  if (can_expire(reference)) {
    alarms_.erase(expiry_at(reference.alarm, reference));
  }
}

void Expiries::write(Reference& reference, storage::Batch& batch) {
  // An expired message that is leased has no alarm, but needs a record for after a restart.
  if (!can_expire(reference) && reference.stored_expiry == never && !reference.pinned) {
    return;
  }
  const Time time = reference.earliest_expiry();
  if (time == reference.stored_expiry) {
    return;
  }
  erase(reference);
  if (time != never) {
    batch.put(keys::expiry(backlog_.id(), expiry_at(time, reference)), "");
    set_stored_expiry(reference, time);
  }
}

void Expiries::erase(Reference& reference) {
  if (reference.stored_expiry != never) {
    context_.journal.batch().erase(
        keys::expiry(backlog_.id(), expiry_at(reference.stored_expiry, reference)));
    set_stored_expiry(reference, never);
  }
}

void Expiries::evict(Reference& reference) {
  if (reference.stored_expiry != never) {
    cold_ = std::min(cold_, expiry_at(reference.stored_expiry, reference));
    set_stored_expiry(reference, never);
  }
}

void Expiries::watch(Located message) {
  if (message.entry.expires < message.reference.alarm) {
    set_alarm(message.reference, message.entry.expires);
  }
}

void Expiries::set_alarm(Reference& reference, Time time) {
  disarm(reference);
  reference.alarm = time;
  arm(reference);
}

void Expiries::set_stored_expiry(Reference& reference, Time time) {
  if (const Time old = std::exchange(reference.stored_expiry, time); old != never) {
    stored_.erase(stored_.find(old));
  }
  if (time != never) {
    stored_.insert(time);
  }
}

void Expiries::expire(absl::FunctionRef<void(Located)> remove) {
  std::vector<Reference*> due;
  std::vector<Chunks::Known*> uncounted;
  std::size_t messages = 0;
  // What is only in memory may be on its way to the disk, which must get a say between steps.
  std::size_t unstored_bytes = 0;
  for (auto alarm = alarms_.begin();
       alarm != alarms_.end() && alarm->time <= context_.now.time &&
       messages < context_.budgets.step_messages && unstored_bytes <= context_.budgets.spill_bytes;
       ++alarm) {
    Reference* reference = backlog_.lane(alarm->lane).find(alarm->place);
    messages += reference->live;
    unstored_bytes += reference->stored ? 0 : reference->payload_bytes;
    if (reference->counted()) {
      due.push_back(reference);
    } else {
      uncounted.push_back(reference->stored.get());
    }
  }
  if (messages == 0) {
    read_records();
    return;
  }
  context_.chunks.load(uncounted, false, backlog_.id());
  for (Reference* reference : due) {
    expire_in(*reference, remove);
  }
  if (!due.empty()) {
    context_.agenda.wake_next_round(backlog_.id());
  }
}

void Expiries::expire_in(Reference& reference, absl::FunctionRef<void(Located)> remove) {
  std::vector<Entry*> expired;
  Time next = never;
  for (Entry& entry : reference.entries) {
    if (entry.unheld() && entry.expires <= context_.now.time) {
      expired.push_back(&entry);
    } else if (entry.unheld()) {
      next = std::min(next, entry.expires);
    }
  }
  set_alarm(reference, next);
  for (Entry* entry : expired) {
    remove({reference, *entry});
  }
}

void Expiries::read_records() {
  if (cold_.time > context_.now.time || reading_from_ || backlog_.far_ahead_of_disk()) {
    return;
  }
  // Each record may bring a reference of a thousand messages.
  const std::size_t page_bytes = context_.budgets.page_bytes / 16;
  reading_from_ = cold_.time;
  context_.journal.read(
      {.range = storage::Range{keys::expiry(backlog_.id(), std::exchange(cold_, {})),
                               keys::expiry(backlog_.id(), {}), page_bytes}},
      ForExpiries{backlog_.id(), {}});
}

void Expiries::loaded(const ForExpiries& purpose, const storage::ReadResult& result) {
  if (purpose.references.empty()) {
    read_references(result);
    return;
  }
  reading_from_.reset();
  auto value = result.values.begin();
  for (const auto& [time, lane, place] : purpose.references) {
    if (const std::optional<std::string>& found = *value++) {
      backlog_.adopt(lane, {keys::reference(backlog_.id(), lane, place), *found});
    }
  }
}

void Expiries::read_references(const storage::ReadResult& records) {
  storage::Read read;
  ForExpiries purpose{backlog_.id(), {}};
  keys::Expiry next;
  for (const storage::Record& record : records.page) {
    const keys::Expiry expiry = keys::expiry_of(record.key);
    if (expiry.time > context_.now.time) {
      next = expiry;
      break;
    }
    if (records.more) {
      next = {expiry.time, expiry.lane, {expiry.place.order, expiry.place.serial + 1}};
    }
    if (backlog_.lane(expiry.lane).find(expiry.place) == nullptr) {
      purpose.references.push_back(expiry);
      read.keys.push_back(
          {storage::Table::records, keys::reference(backlog_.id(), expiry.lane, expiry.place)});
    }
  }
  cold_ = std::min(cold_, next);
  if (read.keys.empty()) {
    reading_from_.reset();
  } else {
    context_.journal.read(std::move(read), std::move(purpose));
  }
}

Time Expiries::next_due() const {
  const auto unless_past = [this](Time time) { return time > context_.now.time ? time : never; };
  return std::min(unless_past(cold_.time),
                  alarms_.empty() ? never : unless_past(alarms_.begin()->time));
}

}  // namespace weir::core
