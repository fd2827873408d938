#include "broker/core/commands.h"

namespace weir::core {

void Published::add(const Result<Accepted>& result) {
  if (!runs.empty()) {
    Run& last = runs.back();
    if (result ? last.first && *last.first + last.count == result->id &&
                     last.duplicate == result->duplicate
               : !last.first && last.first.error().message() == result.error().message()) {
      ++last.count;
      return;
    }
  }
  runs.push_back(
      {1, result.map([](Accepted each) { return each.id; }), result && result->duplicate});
}

bool Delivered::add(const ChunkPtr& chunk, std::uint16_t slot, const HistoryPtr& history,
                    std::size_t limit_bytes) {
  // The id, receipt, attempt and publish time, or a sighting for the receipt, with every tag and
  // length.
  constexpr std::size_t envelope_bytes = 168;
  const std::size_t bytes =
      envelope_bytes + chunk->message(slot).size() + (history ? history->ByteSizeLong() : 0);
  if (!deliveries.empty() && wire_bytes + bytes > limit_bytes) {
    return false;
  }
  if (chunks.empty() || chunks.back() != chunk) {
    chunks.push_back(chunk);
  }
  deliveries.push_back({chunk.get(), slot, history, {}});
  wire_bytes += bytes;
  return true;
}

}  // namespace weir::core
