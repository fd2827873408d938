#include "broker/backup.h"

#include <fmt/core.h>

#include <utility>

#include "client/cli/output.h"
#include "client/cli/report.h"
#include "client/src/call.h"
#include "client/src/session.h"
#include "storage/rocksdb/offline.h"
#include "weir/v1/backup.pb.h"

namespace weir {

Result<> backup(const cli::BackupFlags& flags) {
  const auto draft = storage::Draft::start(flags.folder);
  if (!draft) {
    return cli::fail(draft.error().message);
  }
  const auto session = std::make_shared<detail::Session>(flags.client);
  cli::Progress progress("MB copied", true);
  constexpr std::uint64_t megabyte = 1'000'000;
  std::uint64_t bytes = 0;
  v1::ReadBackupRequest request;
  do {
    auto page = detail::parse<v1::ReadBackupResponse>(
        detail::call(*session, "/weir.v1.Backups/ReadBackup", request,
                     detail::Clock::now() + session->timeout()));
    if (!page) {
      return cli::fail(page.error());
    }
    if (page->format() != storage::format_version) {
      return cli::fail(
          fmt::format("the broker stores format {}, and this Weir writes format {}; "
                      "use the same version as the broker",
                      page->format(), storage::format_version));
    }
    storage::Batch batch;
    for (auto& record : *page->mutable_records()) {
      bytes += record.key().size() + record.value().size();
      batch.put(page->payloads() ? storage::Table::payloads : storage::Table::records,
                std::move(*record.mutable_key()),
                std::make_shared<const std::string>(std::move(*record.mutable_value())));
    }
    if (const auto added = (*draft)->add({page->namespace_(), page->epoch()}, std::move(batch));
        !added) {
      return cli::fail(added.error().message);
    }
    progress.update(bytes / megabyte);
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());

  if (const auto finished = (*draft)->finish(); !finished) {
    return cli::fail(finished.error().message);
  }
  cli::note(fmt::format("backed up {} to {}", cli::counted(bytes, "byte"), flags.folder));
  return flags.json ? cli::print(fmt::format("{{\"bytes\":{}}}\n", bytes)) : Result<>();
}

}  // namespace weir
