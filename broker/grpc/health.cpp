#include "broker/grpc/health.h"

#include <chrono>

namespace weir::rpc {

void Health::set_serving(bool serving) {
  const std::lock_guard lock(mutex_);
  serving_ = serving;
  changed_.notify_all();
}

grpc::Status Health::Check(grpc::ServerContext* /*context*/, const Request* request,
                           Response* response) {
  const std::lock_guard lock(mutex_);
  response->set_status(status_of(request->service()));
  if (response->status() == Response::SERVICE_UNKNOWN) {
    return {grpc::StatusCode::NOT_FOUND, "there is no such service"};
  }
  return grpc::Status::OK;
}

grpc::Status Health::Watch(grpc::ServerContext* context, const Request* request,
                           grpc::ServerWriter<Response>* writer) {
  // A synchronous handler is not told when its caller goes, and has to look.
  constexpr std::chrono::milliseconds look_every{500};
  const Seats::Seat seat = watchers_.take();
  if (!seat) {
    return {grpc::StatusCode::RESOURCE_EXHAUSTED, "too many calls are watching; use Check"};
  }
  Response told;
  while (!context->IsCancelled()) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, look_every,
                          [&] { return status_of(request->service()) != told.status(); })) {
      told.set_status(status_of(request->service()));
      lock.unlock();
      writer->Write(told);
    }
  }
  return grpc::Status::CANCELLED;
}

Health::Response::ServingStatus Health::status_of(const std::string& service) const {
  if (service == publishing) {
    return serving_ && !store_.is_space_low() ? Response::SERVING : Response::NOT_SERVING;
  }
  if (!service.empty() && service != "weir.v1.Broker" && service != "weir.v1.Admin" &&
      service != "weir.v1.Namespaces") {
    return Response::SERVICE_UNKNOWN;
  }
  return serving_ ? Response::SERVING : Response::NOT_SERVING;
}

}  // namespace weir::rpc
