#include "broker/serve.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <grpc/support/log.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <cstdio>
#include <thread>

#include "broker/grpc/server.h"
#include "proto/wire/text.h"
#include "storage/rocksdb/open.h"

namespace weir {
namespace {

using asio::ip::tcp;

constexpr int failed = 1;
constexpr int misused = 2;

constexpr const char* check_hint =
    "\nweir: `weir check` on the folder tells more, and can salvage it";

int complain(int status, std::string_view message) {
  fmt::print(stderr, "weir: {}\n", message);
  return status;
}

/// The host of HOST:PORT, if the broker may listen there.
tl::expected<std::string, std::string> check_address(asio::io_context& context,
                                                     const cli::ServeFlags& flags) {
  const std::size_t colon = flags.listen.rfind(':');
  std::string host = flags.listen.substr(0, colon);
  std::uint32_t port = 0;
  if (colon == std::string::npos || host.empty() ||
      !absl::SimpleAtoi(flags.listen.substr(colon + 1), &port) || port > UINT16_MAX) {
    return tl::unexpected(fmt::format("--listen {} is not HOST:PORT, such as 127.0.0.1:7400",
                                      wire::quote(flags.listen)));
  }
  std::error_code error;
  const auto addresses = tcp::resolver(context).resolve(
      host.starts_with('[') ? host.substr(1, host.size() - 2) : host, "", error);
  if (error) {
    return tl::unexpected(
        fmt::format("--listen: cannot resolve {}: {}", wire::quote(host), error.message()));
  }
  for (const auto& each : addresses) {
    if (!each.endpoint().address().is_loopback() && !flags.insecure) {
      return tl::unexpected(fmt::format(
          "{} is not a loopback address, and anybody who can reach it could read and delete "
          "messages; add --insecure if you trust that network",
          wire::quote(host)));
    }
  }
  return host;
}

/// Each connection and each of the store's files takes a descriptor.
void allow_many_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

/// Waits for as long as the disk is too full to open it. Null if a signal ends the wait.
storage::Result<std::unique_ptr<storage::Backend>> open_store(const std::string& folder,
                                                              asio::io_context& context,
                                                              asio::signal_set& signals) {
  for (bool told = false;; told = true) {
    const auto start = std::chrono::steady_clock::now();
    auto store = storage::open_rocksdb(folder);
    if (store || !storage::is_disk_full(store.error())) {
      return store;
    }
    if (!told) {
      spdlog::error("the disk is full, so the broker waits until space is freed on it: {}",
                    store.error().message);
    }
    bool signalled = false;
    signals.async_wait([&](std::error_code cancelled, int) { signalled = !cancelled; });
    // Each try may replay the log.
    context.run_for(std::chrono::milliseconds(500) +
                    10 * (std::chrono::steady_clock::now() - start));
    signals.cancel();
    context.run();
    context.restart();
    if (signalled) {
      return nullptr;
    }
  }
}

}  // namespace

int serve(const cli::ServeFlags& flags) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("weir"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  // gRPC's own lines are long, and say nothing that ours do not.
  gpr_set_log_function([](gpr_log_func_args* line) { spdlog::debug("gRPC: {}", line->message); });
  allow_many_files();
  asio::io_context context;
  asio::signal_set signals(context, SIGTERM, SIGINT);

  const auto host = check_address(context, flags);
  if (!host) {
    return complain(misused, host.error());
  }
  auto store = open_store(flags.data, context, signals);
  if (!store) {
    const auto& [kind, message] = store.error();
    return complain(failed,
                    kind == storage::Failure::Kind::damaged ? message + check_hint : message);
  }
  if (!*store) {
    return 0;
  }
  rpc::Server server(std::move(*store), {.transient_bytes = flags.max_transient_bytes});
  const int port = server.listen(flags.listen);
  if (port == 0) {
    return complain(failed, fmt::format("cannot listen on {}: it is in use, or not this machine's; "
                                        "choose another address with --listen",
                                        flags.listen));
  }

  signals.async_wait([&](std::error_code, int) {
    spdlog::info("stopping");
    server.stop();
  });
  const std::jthread signal_thread([&] { context.run(); });
  const auto ended = server.run([&] {
    fmt::print("weir: serving gRPC on {}:{}, with data in {}\n", *host, port, flags.data);
    static_cast<void>(std::fflush(stdout));
  });
  context.stop();
  if (!ended) {
    return complain(failed,
                    fmt::format("stopped serving {}: {}", flags.data, ended.error()) + check_hint);
  }
  return 0;
}

}  // namespace weir
