#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <chrono>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

/// A stand-in for a payment gateway. A call is a TCP connection: a line that names the order, and
/// a line in answer.
namespace orders {

using asio::ip::tcp;

inline constexpr std::chrono::seconds call_timeout{5};

inline std::pair<std::string, std::string> host_and_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  return {address.substr(0, colon), address.substr(colon + 1)};
}

/// Calls the gateway at HOST:PORT.
inline std::error_code charge(const std::string& address, std::string_view order) {
  const auto [host, port] = host_and_port(address);
  tcp::iostream call;
  call.expires_after(call_timeout);
  call.connect(host, port);
  call << order << '\n' << std::flush;
  std::string answer;
  std::getline(call, answer);
  return call.error();
}

class Gateway {
 public:
  /// Listens on HOST:PORT, where port 0 picks a free one. Throws if it cannot.
  explicit Gateway(const std::string& address) {
    const auto [host, port] = host_and_port(address);
    const tcp::endpoint wanted = *tcp::resolver(context_).resolve(tcp::v4(), host, port).begin();
    reservation_.open(tcp::v4());
    reservation_.set_option(tcp::socket::reuse_address(true));
    reservation_.bind(wanted);
    bring_up();
  }

  [[nodiscard]] std::string address() const {
    const tcp::endpoint bound = reservation_.local_endpoint();
    return bound.address().to_string() + ":" + std::to_string(bound.port());
  }

  /// How many different orders it has charged.
  [[nodiscard]] std::size_t charged() const { return charged_.size(); }

  /// From now on the kernel refuses its calls.
  void take_down() { listener_.close(); }

  void bring_up() {
    listener_ = tcp::acceptor(context_, reservation_.local_endpoint());
    listener_.non_blocking(true);
  }

  /// Answers one call, if one waits.
  void serve() {
    tcp::iostream call;
    std::error_code nobody;
    if (listener_.accept(call.socket(), nobody)) {
      return;
    }
    call.expires_after(call_timeout);
    if (std::string order; std::getline(call, order)) {
      charged_.insert(order);
      call << "charged\n" << std::flush;
    }
  }

 private:
  asio::io_context context_;
  /// Never listens. It keeps the port from being given away during an outage.
  tcp::socket reservation_{context_};
  tcp::acceptor listener_{context_};
  std::set<std::string> charged_;
};

}  // namespace orders
