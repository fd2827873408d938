#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "broker/core/breaker.h"
#include "broker/core/context.h"
#include "storage/batch.h"
#include "weir/v1/admin.pb.h"

namespace weir::core {

/// Which breakers exist. One outlives its consumers for a while, so that it is still open when they
/// come back. Only a circuit that an operator has forced is stored.
class Breakers {
 public:
  using ByName = std::map<std::string, Breaker, std::less<>>;

  explicit Breakers(Context& context) : context_(context) {}

  void restore(const storage::Record& record);

  /// Gives the consumer the breaker that its terms ask for, if any.
  void attach(Consumer& consumer, QueueId queue, std::string_view queue_name);
  void detach(Consumer& consumer);

  [[nodiscard]] Result<const Breaker*> circuit(std::string_view name) const;
  [[nodiscard]] Result<const Breaker*> force(const v1::ForceCircuitRequest& request);
  [[nodiscard]] const ByName& circuits() const { return circuits_; }

  /// Does what the time has made due.
  void catch_up();
  [[nodiscard]] Time next_timer() const;

 private:
  struct Home {
    ByName* among;
    ByName::iterator place;
    /// Set while it is not in use.
    Time expires = never;
  };

  Breaker& find_or_add(ByName& among, const std::string& key, const std::string& label,
                       const v1::BreakerSettings& settings);
  Breaker& find_or_add_circuit(const std::string& name, const v1::BreakerSettings& settings = {});
  /// Starts or stops its countdown, as it is in use or not.
  void review(Breaker& breaker);
  void erase(Breaker& breaker);

  Context& context_;
  std::uint64_t last_serial_ = 0;
  Breaker::Schedule timers_;
  Breaker::Schedule expiries_;
  ByName circuits_;
  /// By queue and subscriber.
  ByName own_;
  absl::flat_hash_map<Breaker::Serial, Home> homes_;
};

}  // namespace weir::core
