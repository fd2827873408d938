#include "broker/grpc/backups.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "broker/grpc/call.h"
#include "broker/runtime/logger.h"
#include "proto/wire/limits.h"

namespace weir::rpc {
namespace {

/// A snapshot keeps what is acked meanwhile on disk, so it does not wait long for its reader.
constexpr std::chrono::seconds backup_patience{60};
/// After the last page, or when another backup needs its place.
constexpr std::chrono::seconds brief_patience{5};
constexpr std::size_t most_backups = 2;
/// With a record of the largest size on top, a page still fits a frame.
constexpr std::size_t backup_page_bytes = 512 * wire::kib;

struct BackupCursor {
  std::uint64_t backup = 0;
  /// Two for each namespace: its payloads, and then its records.
  std::uint64_t part = 0;
  std::string from;

  [[nodiscard]] std::string token() const { return fmt::format("{}/{}/{}", backup, part, from); }

  [[nodiscard]] bool parse(const std::string& token) {
    const std::vector<std::string> fields = absl::StrSplit(token, absl::MaxSplits('/', 2));
    from = fields.back();
    return fields.size() == 3 && absl::SimpleAtoi(fields[0], &backup) &&
           absl::SimpleAtoi(fields[1], &part);
  }
};

tl::unexpected<v1::Error> backup_failed(std::string_view cause) {
  return wire::refuse(v1::BACKUP_FAILED, "the backup failed: {}", cause);
}

}  // namespace

grpc::Status Backups::ReadBackup(grpc::ServerContext* context, const v1::ReadBackupRequest* request,
                                 v1::ReadBackupResponse* response) {
  const std::lock_guard lock(mutex_);
  const wire::Result<> result = read(request->page_token(), *response);
  changed_.notify_one();
  return result ? grpc::Status::OK : status_of(*context, result.error());
}

wire::Result<std::uint64_t> Backups::start() {
  std::erase_if(backups_, [](const auto& each) { return each.second.read_to_end; });
  if (backups_.size() == most_backups) {
    const auto quietest =
        std::ranges::min_element(backups_, {}, [](const auto& each) { return each.second.ends; });
    if (Clock::now() < quietest->second.ends - backup_patience + brief_patience) {
      return wire::refuse(v1::BROKER_BUSY,
                          "two other backups are being read; try again when one has ended");
    }
    backups_.erase(quietest);
  }
  auto snapshot = store_.snapshot();
  if (!snapshot) {
    return backup_failed(snapshot.error().message);
  }
  // A token from before a restart must not name a later backup.
  std::random_device random;
  const auto id = std::uniform_int_distribution<std::uint64_t>()(random);
  backups_[id] = {std::move(*snapshot), Clock::now() + backup_patience};
  return id;
}

wire::Result<> Backups::read(const std::string& page_token, v1::ReadBackupResponse& response) {
  BackupCursor cursor;
  if (page_token.empty()) {
    const auto started = start();
    if (!started) {
      return wire::pass_on(started);
    }
    cursor.backup = *started;
  } else if (!cursor.parse(page_token)) {
    return wire::refuse(v1::INVALID_REQUEST, "page_token is not one that ReadBackup gave");
  }
  const auto found = backups_.find(cursor.backup);
  if (found == backups_.end() || cursor.part / 2 >= found->second.snapshot->namespaces().size()) {
    return backup_failed("the broker restarted, or waited too long for its reader; start again");
  }
  Backup& backup = found->second;
  const auto& space = backup.snapshot->namespaces()[cursor.part / 2];
  const auto table = cursor.part % 2 == 0 ? storage::Table::payloads : storage::Table::records;
  auto page = backup.snapshot->scan(space, table, cursor.from, backup_page_bytes);
  if (!page) {
    backups_.erase(found);
    runtime::logger().error("a backup failed: {}", page.error().message);
    return backup_failed(page.error().message);
  }

  cursor = page->more ? BackupCursor{cursor.backup, cursor.part, page->page.back().key + '\0'}
                      : BackupCursor{cursor.backup, cursor.part + 1};
  backup.read_to_end = cursor.part / 2 == backup.snapshot->namespaces().size();
  backup.ends = Clock::now() + (backup.read_to_end ? brief_patience : backup_patience);
  response.set_format(storage::format_version);
  response.set_namespace_(space.name);
  response.set_epoch(space.epoch);
  response.set_payloads(table == storage::Table::payloads);
  response.set_next_page_token(backup.read_to_end ? "" : cursor.token());
  for (auto& [key, value] : page->page) {
    auto& record = *response.add_records();
    record.set_key(std::move(key));
    record.set_value(std::move(value));
  }
  return {};
}

void Backups::end_idle(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !backups_.empty(); }) &&
         !stop.stop_requested()) {
    changed_.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
    std::erase_if(backups_, [](const auto& each) { return each.second.ends <= Clock::now(); });
  }
}

void Backups::close() {
  const std::lock_guard lock(mutex_);
  backups_.clear();
}

}  // namespace weir::rpc
