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
  Kept kept{.caller = caller, .needs = recall_for(command)};
  if (!kept_.contains(caller) && ready(kept)) {
    return false;
  }
  // A caller that settles sends nothing else that points into its frame.
  kept.command = command;
  if (auto* settle = std::get_if<Settle>(&kept.command)) {
    kept.bytes = std::make_unique<std::string>();
    copy_receipts(*settle, *kept.bytes);
  }
  for (const auto& [queue, place] : kept.needs) {
    ++context_.recalling[queue];
  }
  kept_[caller].push_back(std::move(kept));
  return true;
}

std::optional<Postponed::Kept> Postponed::take_ready() {
  const auto found =
      std::ranges::find_if(kept_, [this](const auto& each) { return ready(each.second.front()); });
  if (found == kept_.end()) {
    return std::nullopt;
  }
  Kept kept = std::move(found->second.front());
  found->second.pop_front();
  if (found->second.empty()) {
    kept_.erase(found);
  }
  for (const auto& [queue, place] : kept.needs) {
    if (--context_.recalling[queue] == 0) {
      context_.recalling.erase(queue);
      context_.agenda.wake(queue);
    }
  }
  return kept;
}

decltype(Postponed::Kept::needs) Postponed::recall_for(const Command& command) {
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
    const Queue* queue = receipt ? catalog_.find_queue(receipt->queue) : nullptr;
    if (queue != nullptr && needs.emplace(receipt->queue, receipt->reference).second) {
      queue->backlog().recall(LaneKind::ready, receipt->reference);
    }
  }
  return needs;
}

bool Postponed::ready(const Kept& kept) {
  // Asking is what starts the next read, so all are asked.
  return std::ranges::count_if(kept.needs, [this](const auto& need) {
           const Queue* queue = catalog_.find_queue(need.first);
           return queue != nullptr && !queue->backlog().recalled(LaneKind::ready, need.second);
         }) == 0;
}

}  // namespace weir::core
