#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>
#include <vector>

#include "tests/core/rig.h"

namespace weir::test {

struct GotBatch {
  std::vector<Got> messages;
  bool partial = false;
};

/// A subscriber of queue "q" that takes batches.
class Batches {
 public:
  Batches(Rig& rig, std::uint32_t prefetch, const std::string& batch, const std::string& start = {})
      : id(rig.subscribe("q", prefetch, fmt::format("batch {{ {} }} {}", batch, start))),
        rig_(rig) {}

  /// Those that have become whole since the last call, as in "1 2" or "3 (partial)". They are
  /// added to `held`.
  Strings next() {
    Strings described;
    for (const core::Reply& reply : rig_.replies(id)) {
      REQUIRE(!std::holds_alternative<v1::Error>(reply));
      const auto* delivered = std::get_if<core::Delivered>(&reply);
      if (delivered == nullptr) {
        continue;
      }
      unpack(*delivered, loose);
      for (const auto& [size, partial] : delivered->batches) {
        REQUIRE(size <= loose.size());
        held.push_back({{loose.begin(), loose.begin() + size}, partial});
        loose.erase(loose.begin(), loose.begin() + size);
        described.push_back(fmt::format("{}{}", fmt::join(bodies(held.back().messages), " "),
                                        partial ? " (partial)" : ""));
      }
    }
    return described;
  }

  /// Of all that it holds.
  void settle(v1::Action action, const std::string& details = {}) {
    for (const GotBatch& batch : std::exchange(held, {})) {
      rig_.settle_all(batch.messages, action, details);
    }
  }

  /// Takes and acks until no more comes.
  Strings drain() {
    Strings all;
    for (Strings some = next(); !some.empty(); some = next()) {
      all.insert(all.end(), some.begin(), some.end());
      settle(v1::ACK);
    }
    return all;
  }

  const CallerId id;
  std::vector<GotBatch> held;
  /// Of a batch that is not yet whole.
  std::vector<Got> loose;

 private:
  Rig& rig_;
};

}  // namespace weir::test
