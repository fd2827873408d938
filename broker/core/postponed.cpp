#include "broker/core/postponed.h"

#include <algorithm>

namespace weir::core {
namespace {

void copy_receipts(Settle& command, std::string& bytes) {
  for (const Settlement& settlement : command.settlements) {
    bytes += settlement.receipt;
  }
  std::string_view rest = bytes;
  for (Settlement& settlement : command.settlements) {
    settlement.receipt = rest.substr(0, settlement.receipt.size());
    rest.remove_prefix(settlement.receipt.size());
  }
}

}  // namespace

Postponed::Postponed(Context& context, Catalog& catalog)
    : context_(context), catalog_(catalog), own_prefix_(receipt_prefix(context.epoch)) {}

bool Postponed::keep(CallerId caller, const Command& command) {
  Kept kept{.caller = caller, .needs = needs_of(command)};
  if (!kept_.contains(caller) && ready(kept)) {
    return false;
  }
  // A caller that settles sends nothing else that points into its frame.
  kept.command = command;
  if (auto* settle = std::get_if<Settle>(&kept.command)) {
    kept.bytes = std::make_unique<std::string>();
    copy_receipts(*settle, *kept.bytes);
  }
  for (const auto& [place, asked] : kept.needs) {
    const QueueId queue = place.first;
    ++context_.recalling[queue];
  }
  kept_[caller].push_back(std::move(kept));
  return true;
}

std::optional<Postponed::Kept> Postponed::take_ready() {
  const auto found =
      std::ranges::find_if(kept_, [this](auto& each) { return ready(each.second.front()); });
  if (found == kept_.end()) {
    return std::nullopt;
  }
  Kept kept = std::move(found->second.front());
  found->second.pop_front();
  if (found->second.empty()) {
    kept_.erase(found);
  }
  for (const auto& [place, asked] : kept.needs) {
    const QueueId queue = place.first;
    if (--context_.recalling[queue] == 0) {
      context_.recalling.erase(queue);
      context_.agenda.wake(queue);
    }
  }
  return kept;
}

decltype(Postponed::Kept::needs) Postponed::needs_of(const Command& command) {
  decltype(Kept::needs) needs;
  const auto* settle = std::get_if<Settle>(&command);
  if (settle == nullptr) {
    return needs;
  }
  for (const auto& [bytes, action, details] : settle->settlements) {
    if (bytes.starts_with(own_prefix_) || (action != v1::ACK && action != v1::RECLAIM)) {
      continue;
    }
    const std::optional<Receipt> receipt = parse_receipt(bytes);
    if (receipt && catalog_.find_queue(receipt->queue) != nullptr) {
      needs.try_emplace({receipt->queue, receipt->reference}, false);
    }
  }
  return needs;
}

bool Postponed::ready(Kept& kept) {
  bool all = true;
  // Asking is what starts the next read, so all are asked.
  for (auto& [need, asked] : kept.needs) {
    const auto& [id, place] = need;
    const Queue* queue = catalog_.find_queue(id);
    if (queue == nullptr) {
      continue;
    }
    // A retry that is due may have been delivered, and have yet to regain the place that is named.
    Backlog& backlog = queue->backlog();
    if (!asked && !backlog.overdue()) {
      backlog.recall(LaneKind::ready, place);
      asked = true;
    }
    all = asked && backlog.recalled(LaneKind::ready, place) && all;
  }
  return all;
}

}  // namespace weir::core
