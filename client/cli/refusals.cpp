#include "client/cli/refusals.h"

#include <fmt/core.h>

#include "client/cli/report.h"

namespace weir::cli {
namespace {

constexpr std::uint64_t shown_per_reason = 5;

}  // namespace

void Refusals::add(std::uint64_t line, const Error& error) {
  Alike& alike = by_reason_[error.reason];
  alike.last_line = line;
  if (++alike.count <= shown_per_reason) {
    note(fmt::format("line {}: {}", line, error.message));
  } else if (alike.first_unshown_line == 0) {
    alike.first_unshown_line = line;
  }
}

void Refusals::summarise() const {
  for (const auto& [reason, alike] : by_reason_) {
    if (alike.count > shown_per_reason) {
      note(fmt::format("{} more failed with {}, from line {} to line {}",
                       alike.count - shown_per_reason, reason, alike.first_unshown_line,
                       alike.last_line));
    }
  }
}

}  // namespace weir::cli
