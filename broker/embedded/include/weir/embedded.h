#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "weir/client.h"

namespace weir::embedded {

struct Options {
  /// The data folder, which is made if need be, and kept. Default: a new one in the system's folder
  /// for temporary files, which is removed with the broker.
  std::filesystem::path data{};
};

/// The broker of `weir serve`, on threads of this process and a free loopback port, for your tests:
///
///     weir::embedded::Broker broker;
///     weir::Client client = broker.client();
///
/// Any number may run at once. It writes only warnings and errors, to standard error, and sets no
/// signal handler. Call `start` and `stop` from one thread at a time.
class Broker {
 public:
  /// Returns once it serves. Throws `std::runtime_error`, with the cause, if it cannot.
  explicit Broker(const Options& options = {});
  Broker(Broker&& other) noexcept;
  Broker& operator=(Broker&& other) noexcept;
  /// Stops.
  ~Broker();

  /// A new connection to it. `options.servers` is replaced.
  [[nodiscard]] Client client(ClientOptions options = {}) const;
  /// As "127.0.0.1:PORT". The port stays its own while it is stopped.
  [[nodiscard]] const std::string& address() const;
  [[nodiscard]] const std::filesystem::path& data() const;

  /// As SIGTERM stops `weir serve`: what it has taken is stored and answered, and transient
  /// messages are lost. Clients wait for it to return. Does nothing if it is stopped.
  void stop();
  /// Serves again, on the same port and folder. Throws as the constructor does. Does nothing if it
  /// has not been stopped.
  void start();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::embedded
