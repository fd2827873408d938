#include "broker/grpc/listener.h"

#include <netinet/tcp.h>
#include <sys/resource.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <chrono>
#include <list>
#include <set>
#include <thread>
#include <utility>

#include "broker/runtime/logger.h"
#include "proto/wire/transport.h"

namespace weir::rpc {
namespace {

using asio::ip::tcp;

/// The kernel gives out the lowest free descriptor, so those from this one up stay for the store.
rlim_t first_reserved_descriptor() {
  constexpr rlim_t reserve = 512;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(reserve, files.rlim_cur / 2);
}

}  // namespace

class Listener::Sockets {
 public:
  /// Listens on those of the host's addresses that this machine has, unless one is in use.
  void open(const std::string& host, const std::string& service) {
    std::error_code error;
    std::set<tcp::endpoint> endpoints;
    for (const auto& found :
         tcp::resolver(context).resolve(host, service, tcp::resolver::numeric_service, error)) {
      endpoints.insert(found.endpoint());
    }
    for (tcp::endpoint endpoint : endpoints) {
      endpoint.port(port != 0 ? port : endpoint.port());
      try {
        port = acceptors.emplace_back(context, endpoint).local_endpoint().port();
      } catch (const std::system_error& failure) {
        if (failure.code() == asio::error::address_in_use) {
          port = 0;
          return;
        }
      }
    }
  }

  void accept(tcp::acceptor& acceptor) {
    acceptor.async_accept([this, &acceptor](std::error_code error, tcp::socket socket) {
      if (error) {
        complain(error.message());
        // The connection is still waiting, so trying again at once would spin.
        constexpr std::chrono::milliseconds pause{50};
        std::this_thread::sleep_for(pause);
      } else if (std::cmp_greater_equal(socket.native_handle(), first_reserved_descriptor())) {
        complain("the limit on open files is nearly reached; raise it with `ulimit -n`");
      } else {
        hand_over(socket);
      }
      accept(acceptor);
    });
  }

  asio::io_context context;
  std::list<tcp::acceptor> acceptors;
  asio::ip::port_type port = 0;
  Adopt adopt;
  std::jthread thread;

 private:
  void hand_over(tcp::socket& socket) const {
    // No ping gets past a full socket, so only the kernel can give up on a peer that is frozen.
    const int timeout_ms = wire::dead_peer_ms;
    setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
               sizeof(timeout_ms));
    std::error_code error;
    if (!socket.set_option(tcp::no_delay(true), error) && !socket.non_blocking(true, error)) {
      adopt(socket.release());
    }
  }

  void complain(std::string_view cause) {
    constexpr std::chrono::seconds gap{10};
    if (const auto now = std::chrono::steady_clock::now(); quiet_until_ <= now) {
      quiet_until_ = now + gap;
      runtime::logger().warn("new connections are turned away: {}", cause);
    }
  }

  std::chrono::steady_clock::time_point quiet_until_;
};

Listener::Listener(const std::string& address) : sockets_(std::make_unique<Sockets>()) {
  const std::size_t colon = address.rfind(':');
  const std::string host = address.substr(0, colon);
  sockets_->open(host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
                 address.substr(colon + 1));
}

Listener::~Listener() {
  sockets_->context.stop();
  sockets_->thread = {};
}

int Listener::port() const {
  return sockets_->port;
}

void Listener::start(Adopt adopt) {
  sockets_->adopt = std::move(adopt);
  for (tcp::acceptor& acceptor : sockets_->acceptors) {
    sockets_->accept(acceptor);
  }
  sockets_->thread = std::jthread([this] { sockets_->context.run(); });
}

}  // namespace weir::rpc
