#pragma once

#include <functional>
#include <memory>
#include <string>

namespace weir::rpc {

/// Accepts connections on a thread of its own. gRPC's listener would let them take the descriptors
/// that the store needs, and stops for good the first time that there is none.
class Listener {
 public:
  /// Takes over a connected socket that does not block.
  using Adopt = std::function<void(int descriptor)>;

  /// `address` is HOST:PORT.
  explicit Listener(const std::string& address);
  ~Listener();

  /// Zero if the address cannot be had.
  [[nodiscard]] int port() const;

  void start(Adopt adopt);

 private:
  class Sockets;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace weir::rpc
