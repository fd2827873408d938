#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tl/expected.hpp>

#include "broker/core/types.h"
#include "storage/snapshot.h"

namespace weir::rpc {

/// Serves the gRPC API for the namespaces of a store. The default one runs on the completion
/// queue's own thread, so there a transient message crosses no thread.
class Server {
 public:
  Server(std::unique_ptr<storage::Backend> store, const core::Budgets& budgets);
  ~Server();

  /// Returns the port, or zero if it cannot be had.
  [[nodiscard]] int listen(const std::string& address);

  /// Serves on the calling thread until stopped, and calls `on_ready` when it first can. Fails if
  /// storage is damaged.
  [[nodiscard]] tl::expected<void, std::string> run(const std::function<void()>& on_ready);

  /// Any thread may call. Commands that were taken are still committed and answered.
  void stop();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::rpc
