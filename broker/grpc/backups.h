#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "proto/wire/error.h"
#include "storage/snapshot.h"
#include "weir/v1/backup.grpc.pb.h"

namespace weir::rpc {

/// Its calls block on the disk, so they run on gRPC's own threads, and no core knows of them.
class Backups final : public v1::Backups::Service {
 public:
  explicit Backups(storage::Backend& store) : store_(store) {}

  /// Call once there are no more calls, and before the store goes.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  struct Backup {
    std::shared_ptr<storage::Snapshot> snapshot;
    Clock::time_point ends;
    /// It is then kept only in case the last page was lost, and makes way for a new one.
    bool read_to_end = false;
  };

  grpc::Status ReadBackup(grpc::ServerContext* context, const v1::ReadBackupRequest* request,
                          v1::ReadBackupResponse* response) override;
  wire::Result<> read(const std::string& page_token, v1::ReadBackupResponse& response);
  wire::Result<std::uint64_t> start();
  void end_idle(const std::stop_token& stop);

  storage::Backend& store_;
  /// Held while a page is read, so that backups take no more than one core.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::uint64_t, Backup> backups_;
  std::jthread janitor_{[this](const std::stop_token& stop) { end_idle(stop); }};
};

}  // namespace weir::rpc
