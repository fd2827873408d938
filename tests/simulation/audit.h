#pragma once

#include <string>
#include <vector>

#include "broker/runtime/namespace.h"
#include "tests/simulation/memory_store.h"
#include "tests/simulation/model.h"

namespace weir::simulation {

/// Compares all that a namespace shows with the model, while nothing else happens.
class Audit final : runtime::Caller {
 public:
  Audit(runtime::Namespace& space, MemoryStore& store, Random& random, Now now);
  Audit(const Audit&) = delete;
  Audit& operator=(const Audit&) = delete;
  ~Audit() { space_.detach(id_); }

  void compare(const Model& model);

 private:
  void on_reply(core::Reply reply) override { replies_.push_back(std::move(reply)); }
  void run_until_idle();
  [[nodiscard]] core::Reply ask(const core::Command& command);
  template <typename Response>
  [[nodiscard]] Response get(const core::Command& command);
  [[nodiscard]] std::vector<Shown> peek(const std::string& queue, const v1::Filter& filter);
  void compare(const v1::Queue& told, const Queue& queue);
  void compare_selection(const std::string& name, const Queue& queue);
  void compare(const std::string& name, const Topic& topic);
  void compare_buckets(const Model& model);

  runtime::Namespace& space_;
  MemoryStore& store_;
  Random& random_;
  const Now now_;
  const CallerId id_;
  std::vector<core::Reply> replies_;
};

}  // namespace weir::simulation
