#pragma once

#include <memory>
#include <string>

namespace weir::test {

/// Stands between a client and a broker on loopback, to break their connection on demand. Each
/// call has taken effect when it returns.
class Relay {
 public:
  explicit Relay(const std::string& broker_address);
  ~Relay();

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Drops whatever the broker sends on the present connections. Later ones work.
  void swallow_answers();
  /// Closes the present connections. Later ones work.
  void cut();
  /// Closes the present connections, and each later one until `heal`.
  void partition();
  void heal();

 private:
  struct State;

  std::string address_;
  std::unique_ptr<State> state_;
};

}  // namespace weir::test
