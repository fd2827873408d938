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
  /// Keeps back what clients send on the present connections, as a slow network might.
  void hold_requests();
  /// Ends those connections for their clients only.
  void cut_off_held_clients();
  /// Then passes on what was held, so that it arrives after its own resends.
  void deliver_held_requests();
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
