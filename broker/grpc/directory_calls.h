#pragma once

#include <string>

#include "broker/grpc/call.h"

namespace weir::rpc {

/// Serves a method of `weir.v1.Namespaces` until the server shuts down, on the completion queue's
/// thread. `site` and `accept` must outlive its calls.
void serve_directory(Site& site, const std::string& method, const AcceptUnary& accept);

}  // namespace weir::rpc
