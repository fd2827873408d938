#include "weir/embedded.h"

#include <fmt/core.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <cstdlib>
#include <future>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "broker/grpc/server.h"
#include "broker/runtime/logger.h"
#include "storage/rocksdb/open.h"

namespace weir::embedded {
namespace {

using asio::ip::tcp;

std::runtime_error cannot_start(std::string_view cause) {
  return std::runtime_error(fmt::format("the embedded Weir broker cannot start: {}", cause));
}

/// Outside spdlog's registry, which is the program's. Never freed, since a broker may be static.
spdlog::logger* make_quiet_logger() {
  auto* made = new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made->set_level(spdlog::level::warn);
  return made;
}

class DataFolder {
 public:
  explicit DataFolder(const std::filesystem::path& given)
      : scratch_(given.empty()), path_(absolute(scratch_ ? make_scratch() : given)) {}
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;

  ~DataFolder() {
    if (std::error_code ignored; scratch_) {
      remove_all(path_, ignored);
    }
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  static std::filesystem::path make_scratch() {
    std::error_code error;
    std::string name = std::filesystem::temp_directory_path(error) / "weir-embedded-XXXXXX";
    if (!error && mkdtemp(name.data()) == nullptr) {
      error.assign(errno, std::generic_category());
    }
    if (error) {
      throw cannot_start(
          fmt::format("no folder for its data can be made among the temporary files: {}; set "
                      "TMPDIR or Options::data to one that this user can write to",
                      error.message()));
    }
    return name;
  }

  bool scratch_;
  std::filesystem::path path_;
};

/// A socket that is bound and never listens. The broker can listen beside it, and the kernel gives
/// its port to nobody who asks for a free one.
class HeldPort {
 public:
  HeldPort() {
    socket_.open(tcp::v4());
    socket_.set_option(tcp::socket::reuse_address(true));
    socket_.bind({asio::ip::address_v4::loopback(), 0});
    address_ = fmt::format("127.0.0.1:{}", socket_.local_endpoint().port());
  }

  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  asio::io_context context_;
  tcp::socket socket_{context_};
  std::string address_;
};

/// A server on its own thread, from when it serves until it is destroyed.
class Running {
 public:
  Running(const std::filesystem::path& data, const std::string& address) : server_(open(data), {}) {
    if (server_.listen(address) == 0) {
      throw cannot_start(fmt::format("another program listens on {}", address));
    }
    std::future<void> ready = ready_.get_future();
    thread_ = std::jthread([this, data] { run(data); });
    ready.get();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { server_.stop(); }

 private:
  static std::unique_ptr<storage::Backend> open(const std::filesystem::path& data) {
    auto store = storage::open_rocksdb(data);
    if (!store) {
      throw cannot_start(store.error().message);
    }
    return std::move(*store);
  }

  void run(const std::filesystem::path& data) {
    bool served = false;
    const auto ended = server_.run([&] {
      served = true;
      ready_.set_value();
    });
    if (!ended && served) {
      runtime::logger().error("stopped serving {}: {}", data.string(), ended.error());
    } else if (!ended) {
      ready_.set_exception(std::make_exception_ptr(cannot_start(ended.error())));
    }
  }

  rpc::Server server_;
  std::promise<void> ready_;
  std::jthread thread_;
};

}  // namespace

class Broker::Parts {
 public:
  explicit Parts(const Options& options) : folder(options.data) {}

  DataFolder folder;
  HeldPort port;
  std::optional<Running> running;
};

Broker::Broker(const Options& options) {
  static spdlog::logger* const quiet = make_quiet_logger();
  runtime::own_logger = quiet;
  try {
    parts_ = std::make_unique<Parts>(options);
    start();
  } catch (const std::system_error& error) {
    throw cannot_start(error.what());
  }
}

Broker::Broker(Broker&& other) noexcept = default;
Broker& Broker::operator=(Broker&& other) noexcept = default;
Broker::~Broker() = default;

Client Broker::client(ClientOptions options) const {
  options.servers = {address()};
  return Client(std::move(options));
}

const std::string& Broker::address() const {
  return parts_->port.address();
}

const std::filesystem::path& Broker::data() const {
  return parts_->folder.path();
}

void Broker::stop() {
  parts_->running.reset();
}

void Broker::start() {
  if (!parts_->running) {
    parts_->running.emplace(data(), address());
  }
}

}  // namespace weir::embedded
