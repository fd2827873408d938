#include "client/cli/signals.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <utility>

namespace weir::cli {

struct StopSignal::Waiter {
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> keep_waiting{context.get_executor()};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  bool came = false;
};

StopSignal::StopSignal() : waiter_(std::make_unique<Waiter>()) {
  waiter_->signals.async_wait([this](const std::error_code& /*error*/, int /*number*/) {
    waiter_->came = true;
    waiter_->signals.clear();
  });
}

StopSignal::~StopSignal() = default;

bool StopSignal::comes_within(Duration time) {
  waiter_->context.run_one_for(time);
  return std::exchange(waiter_->came, false);
}

}  // namespace weir::cli
