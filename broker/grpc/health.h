#pragma once

#include <condition_variable>
#include <mutex>
#include <string_view>

#include "broker/grpc/seats.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "storage/snapshot.h"

namespace weir::rpc {

/// The standard health service. gRPC's own runs on the callback API, whose threads would take over
/// polling from our completion queue and add a hop to every frame.
class Health final : public grpc::health::v1::Health::Service {
 public:
  /// Serves only while the broker does and persistent queues take publishes. Every other name goes
  /// on serving on a full disk, so that a probe does not cut off the consumers that would drain it.
  static constexpr std::string_view publishing = "weir.v1.Publishing";

  explicit Health(const storage::Backend& store) : store_(store) {}

  /// Any thread may call.
  void set_serving(bool serving);

 private:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  grpc::Status Check(grpc::ServerContext* context, const Request* request,
                     Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* writer) override;
  /// Needs the lock.
  [[nodiscard]] Response::ServingStatus status_of(const std::string& service) const;

  const storage::Backend& store_;
  /// Each holds one of the threads that checks need too.
  Seats watchers_{200};
  std::mutex mutex_;
  std::condition_variable changed_;
  bool serving_ = false;
};

}  // namespace weir::rpc
