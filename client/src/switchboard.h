#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>

#include "client/src/bytes.h"
#include "client/src/link.h"

namespace weir::detail {

/// What came of one try at a call.
struct Tried {
  /// Empty if the deadline came first.
  std::optional<Result<Bytes>> result;
  bool sent = false;
};

/// Carries a client's calls over one Multiplex stream, so that those of many threads share frames.
/// Any thread may call.
class Switchboard final : public Link {
 public:
  explicit Switchboard(Session& session);

  /// Blocks. `field` is that of the request in a `v1::MultiplexRequest::Call`. `compose` makes it
  /// just before it is sent, on any thread. Once it is sent, it has `grace` beyond its deadline.
  [[nodiscard]] Tried call(int field, const std::function<Frame()>& compose, Time deadline,
                           Duration grace);
  /// Must come before the session ends.
  void close();

 private:
  struct Waiting {
    int field = 0;
    const std::function<Frame()>* compose = nullptr;
    bool sent = false;
    std::promise<Tried> answer{};
  };

  bool on_frame(const Incoming& frame) override;
  void on_broken(const Error& error) override;
  void advance(Lock& lock) override;
  [[nodiscard]] Frame take_frame();

  /// By id, so the unsent are the last.
  std::map<std::uint64_t, Waiting> waiting_;
  std::uint64_t next_id_ = 0;
  std::uint64_t first_unsent_ = 0;
};

}  // namespace weir::detail
