#include "tests/support/relay.h"

#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/packaged_task.hpp>
#include <asio/post.hpp>
#include <asio/write.hpp>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/broker.h"

namespace weir::test {
namespace {

using asio::ip::tcp;

tcp::endpoint on_loopback(const std::string& address) {
  const int port = std::stoi(address.substr(address.rfind(':') + 1));
  return {asio::ip::address_v4::loopback(), static_cast<unsigned short>(port)};
}

}  // namespace

struct Connection : std::enable_shared_from_this<Connection> {
  /// A socket, and what was last read from it.
  struct Side {
    tcp::socket socket;
    bool muted = false;
    /// What was read and kept back. While there is one, the other side is not told of an end.
    std::optional<std::string> held{};
    std::array<char, 65'536> buffer{};
  };

  Connection(tcp::socket accepted, asio::io_context& context)
      : client{std::move(accepted)}, broker{tcp::socket(context)} {}

  void close() {
    client.socket.close();
    broker.socket.close();
  }

  void copy(Side& from, Side& to) {
    from.socket.async_read_some(
        asio::buffer(from.buffer),
        [self = shared_from_this(), &from, &to](std::error_code failed, std::size_t bytes) {
          if (from.held) {
            from.held->append(from.buffer.data(), bytes);
            if (!failed) {
              self->copy(from, to);
            }
            return;
          }
          if (failed) {
            self->close();
            return;
          }
          // A failed write is noticed by the read in the other direction.
          asio::async_write(to.socket, asio::buffer(from.buffer, from.muted ? 0 : bytes),
                            [self, &from, &to](std::error_code /*failed*/, std::size_t /*bytes*/) {
                              self->copy(from, to);
                            });
        });
  }

  Side client;
  Side broker;
};

struct Relay::State {
  State(const std::string& own_address, const std::string& broker_address)
      : acceptor(context, on_loopback(own_address)), target(on_loopback(broker_address)) {
    accept();
    thread = std::thread([this] { context.run(); });
  }

  ~State() {
    context.stop();
    thread.join();
  }

  void accept() {
    acceptor.async_accept([this](std::error_code failed, tcp::socket socket) {
      const auto connection = std::make_shared<Connection>(std::move(socket), context);
      if (!failed && !partitioned && !connection->broker.socket.connect(target, failed)) {
        connection->client.socket.set_option(tcp::no_delay(true));
        connection->broker.socket.set_option(tcp::no_delay(true));
        connection->copy(connection->client, connection->broker);
        connection->copy(connection->broker, connection->client);
        connections.push_back(connection);
      }
      accept();
    });
  }

  template <typename Change>
  void apply(Change change) {
    asio::post(context, std::packaged_task<void()>(change)).get();
  }

  asio::io_context context;
  tcp::acceptor acceptor;
  tcp::endpoint target;
  std::vector<std::shared_ptr<Connection>> connections;
  bool partitioned = false;
  std::thread thread;
};

Relay::Relay(const std::string& broker_address)
    : address_(free_address()), state_(std::make_unique<State>(address_, broker_address)) {}

Relay::~Relay() = default;

void Relay::swallow_answers() {
  state_->apply([&] {
    for (const auto& connection : state_->connections) {
      connection->broker.muted = true;
    }
  });
}

void Relay::hold_requests() {
  state_->apply([&] {
    for (const auto& connection : state_->connections) {
      if (connection->client.socket.is_open()) {
        connection->client.held.emplace();
      }
    }
  });
}

void Relay::cut_off_held_clients() {
  state_->apply([&] {
    for (const auto& connection : state_->connections) {
      if (connection->client.held) {
        connection->client.socket.close();
      }
    }
  });
}

void Relay::deliver_held_requests() {
  state_->apply([&] {
    for (const auto& connection : state_->connections) {
      if (auto& held = connection->client.held; held && !held->empty()) {
        const auto bytes = std::make_shared<std::string>(std::exchange(*held, {}));
        asio::async_write(
            connection->broker.socket, asio::buffer(*bytes),
            [connection, bytes](std::error_code /*failed*/, std::size_t /*bytes*/) {});
      }
    }
  });
}

void Relay::cut() {
  state_->apply([&] {
    for (const auto& connection : std::exchange(state_->connections, {})) {
      connection->close();
    }
  });
}

void Relay::partition() {
  state_->apply([&] { state_->partitioned = true; });
  cut();
}

void Relay::heal() {
  state_->apply([&] { state_->partitioned = false; });
}

}  // namespace weir::test
