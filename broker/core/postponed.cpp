#include "broker/core/postponed.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <span>

#include "proto/wire/message.h"

namespace weir::core {
namespace {

void for_each_view(Command& command, absl::FunctionRef<void(std::string_view&)> visit) {
  std::span<Publication> publications;
  std::span<Write> writes;
  if (auto* publish = std::get_if<Publish>(&command)) {
    visit(publish->destination);
    std::ranges::for_each(publish->messages, visit);
  } else if (auto* transact = std::get_if<Transact>(&command)) {
    std::ranges::for_each(transact->acks, visit);
    publications = transact->publications;
    writes = transact->writes;
  } else if (auto* settle = std::get_if<Settle>(&command)) {
    std::ranges::for_each(settle->settlements, visit, &Settlement::receipt);
    std::ranges::for_each(settle->acks, visit);
    publications = settle->publications;
    writes = settle->writes;
  }
  for (Write& write : writes) {
    visit(write.bucket);
    visit(write.key);
    visit(write.value);
  }
  for (auto& [destination, message] : publications) {
    visit(destination);
    visit(message);
  }
}

/// Makes the command point into the bytes that it returns.
std::unique_ptr<std::string> copy_views(Command& command) {
  std::size_t size = 0;
  for_each_view(command, [&](std::string_view& view) { size += view.size(); });
  auto bytes = std::make_unique<std::string>();
  bytes->reserve(size);
  for_each_view(command, [&](std::string_view& view) {
    bytes->append(view);
    view = std::string_view(*bytes).substr(bytes->size() - view.size());
  });
  return bytes;
}

/// A resend's producer may have been forgotten while it waited, which only its age can reveal.
void age(Command& command, Duration waited) {
  std::visit(
      [waited](auto& each) {
        if constexpr (requires { each.producer; }) {
          if (each.producer && each.producer->has_first_sent_ago()) {
            auto& ago = *each.producer->mutable_first_sent_ago();
            ago = wire::to_proto(wire::from_proto(ago) + waited);
          }
        }
      },
      command);
}

}  // namespace

Postponed::Postponed(Context& context, Catalog& catalog, Records& records, Entries& entries)
    : context_(context),
      catalog_(catalog),
      records_(records),
      entries_(entries),
      own_prefix_(receipt_prefix(context.epoch)) {}

bool Postponed::refuses(CallerId caller, const Command& command) const {
  const auto earlier = kept_.find(caller);
  // What subscribers send is bounded by what they were given.
  return (std::holds_alternative<Publish>(command) || std::holds_alternative<Transact>(command)) &&
         (kept_bytes_ > context_.budgets.postponed_bytes ||
          (earlier != kept_.end() && earlier->second.back().refused));
}

bool Postponed::keep(CallerId caller, const Command& command) {
  Kept kept{.caller = caller};
  note_references(command, kept);
  pin_records(command, kept);
  const bool no_room = refuses(caller, command);
  if (!no_room) {
    records_.load(kept.records);
  }
  if (!kept_.contains(caller) && ready(command, kept)) {
    return false;
  }
  if (no_room) {
    kept = {.caller = caller, .refused = true};
  } else {
    kept.command = command;
  }
  kept.since = context_.now.time;
  kept.bytes = copy_views(kept.command);
  kept_bytes_ += kept.bytes->size();
  for (const auto& [place, asked] : kept.references) {
    const QueueId queue = place.first;
    ++context_.recalling[queue];
  }
  if (!kept_.contains(caller)) {
    awake_.insert(caller);
  }
  kept_[caller].push_back(std::move(kept));
  return true;
}

void Postponed::wake(const ForRecords& purpose) {
  if (const auto sleepers = asleep_.extract(purpose.lookup)) {
    awake_.insert(sleepers.mapped().begin(), sleepers.mapped().end());
  }
}

std::optional<CallerId> Postponed::first_ready() {
  for (auto next = awake_.begin(); next != awake_.end();) {
    Kept& kept = kept_.at(*next).front();
    if (ready(kept.command, kept)) {
      return *next;
    }
    if (kept.references.empty()) {
      asleep_[kept.records[kept.records_loaded]->second.lookup].push_back(*next);
      next = awake_.erase(next);
    } else {
      ++next;
    }
  }
  return std::nullopt;
}

std::optional<Postponed::Kept> Postponed::take_ready() {
  const std::optional<CallerId> caller = first_ready();
  const auto found = caller ? kept_.find(*caller) : kept_.end();
  if (found == kept_.end()) {
    return std::nullopt;
  }
  Kept kept = std::move(found->second.front());
  kept_bytes_ -= kept.bytes->size();
  age(kept.command, context_.now.time - kept.since);
  found->second.pop_front();
  if (found->second.empty()) {
    awake_.erase(kept.caller);
    kept_.erase(found);
  }
  for (const auto& [place, asked] : kept.references) {
    const QueueId queue = place.first;
    if (--context_.recalling[queue] == 0) {
      context_.recalling.erase(queue);
      context_.agenda.wake(queue);
    }
  }
  return kept;
}

void Postponed::note_references(const Command& command, Kept& kept) {
  const auto note = [&](std::string_view bytes) {
    const std::optional<Receipt> receipt =
        bytes.starts_with(own_prefix_) ? std::nullopt : parse_receipt(bytes);
    if (receipt && catalog_.find_queue(receipt->queue) != nullptr) {
      kept.references.try_emplace({receipt->queue, receipt->reference}, false);
    }
  };
  if (const auto* transact = std::get_if<Transact>(&command)) {
    std::ranges::for_each(transact->acks, note);
  } else if (const auto* settle = std::get_if<Settle>(&command)) {
    for (const Settlement& settlement : settle->settlements) {
      if (settlement.action == v1::ACK || settlement.action == v1::RECLAIM) {
        note(settlement.receipt);
      }
    }
    std::ranges::for_each(settle->acks, note);
  }
}

void Postponed::pin_records(const Command& command, Kept& kept) {
  std::vector<Records::Pin> pins;
  const auto pin = [&](const DedupRule& rule, std::string_view message) {
    if (!rule.persistent) {
      return;
    }
    if (const std::string_view id = wire::field_of(message, v1::Message::kDedupIdFieldNumber);
        rule.applies(id) && id.size() <= wire::max_property_bytes) {
      pins.push_back(
          records_.pin(rule.key(id, wire::field_of(message, v1::Message::kBodyFieldNumber))));
    }
  };
  if (const auto* publish = std::get_if<Publish>(&command)) {
    const DedupRule rule = catalog_.find_destination(publish->destination).dedup;
    for (const std::string_view message : publish->messages) {
      pin(rule, message);
    }
  }
  const auto pin_entry = [&](std::string_view bucket, std::string_view key) {
    if (Records::Pin entry = entries_.pin(bucket, key)) {
      pins.push_back(std::move(entry));
    }
  };
  const auto pin_transactions = [&](const auto* transactions) {
    if (transactions == nullptr) {
      return;
    }
    for (const auto& [destination, message] : transactions->publications) {
      pin(catalog_.find_destination(destination).dedup, message);
    }
    for (const Write& write : transactions->writes) {
      pin_entry(write.bucket, write.key);
    }
  };
  pin_transactions(std::get_if<Transact>(&command));
  pin_transactions(std::get_if<Settle>(&command));
  if (const auto* get = std::get_if<v1::GetEntryRequest>(&command)) {
    pin_entry(get->bucket(), get->key());
  }
  kept.records = std::move(pins);
  kept.records_loaded = 0;
  kept.redefinitions = context_.journal.redefinitions();
}

bool Postponed::records_ready(const Command& command, Kept& kept) {
  if (kept.redefinitions != context_.journal.redefinitions()) {
    pin_records(command, kept);
    records_.load(kept.records);
  }
  while (kept.records_loaded < kept.records.size() &&
         kept.records[kept.records_loaded]->second.loaded) {
    ++kept.records_loaded;
  }
  const auto* get = std::get_if<v1::GetEntryRequest>(&command);
  if (get != nullptr && kept.records_loaded == kept.records.size()) {
    if (Records::Pin value = entries_.pin_value(*get); value && !value->second.loaded) {
      records_.load({&kept.records.emplace_back(std::move(value)), 1});
    }
  }
  return kept.records_loaded == kept.records.size();
}

bool Postponed::ready(const Command& command, Kept& kept) {
  bool all = records_ready(command, kept);
  // Asking is what starts the next read, so all are asked.
  for (auto& [need, asked] : kept.references) {
    const auto& [id, place] = need;
    const Queue* queue = catalog_.find_queue(id);
    if (queue == nullptr) {
      continue;
    }
    // A retry that is due may have been delivered, and have yet to regain the place that is named.
    Backlog& backlog = queue->backlog();
    if (!asked && !backlog.overdue()) {
      backlog.recall(place);
      asked = true;
    }
    all = asked && backlog.recalled(place) && all;
  }
  return all;
}

}  // namespace weir::core
