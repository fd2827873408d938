#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <stdexcept>

#include "bench/drivers/driver.h"
#include "bench/drivers/reader.h"
#include "bench/machine.h"

// One stream holds every message once, and each queue is a consumer group on it.

namespace weir::bench {
namespace {

using Reply =
    std::unique_ptr<redisReply, decltype([](redisReply* reply) { freeReplyObject(reply); })>;
using Words = std::vector<std::string_view>;

/// The most in one write. Reads keep to the same bytes.
constexpr std::size_t batch_messages = window / 2;
constexpr std::size_t batch_bytes = std::size_t{4} << 20;

std::string_view text_of(const redisReply* reply) {
  return {reply->str, reply->len};
}

class Connection {
 public:
  explicit Connection(std::uint16_t port) : context_(redisConnect("127.0.0.1", port), redisFree) {
    check(context_->err);
    // By default hiredis frees its buffer after every large reply.
    context_->reader->maxbuf = 0;
  }

  /// Encodes here because hiredis's own formatter allocates for each command.
  void append(const Words& words) {
    command_.assign("*").append(std::to_string(words.size())).append("\r\n");
    for (const std::string_view word : words) {
      command_.append("$").append(std::to_string(word.size())).append("\r\n");
      command_.append(word).append("\r\n");
    }
    check(redisAppendFormattedCommand(context_.get(), command_.data(), command_.size()));
  }

  void write() {
    for (int done = 0; done == 0;) {
      check(redisBufferWrite(context_.get(), &done));
    }
  }

  [[nodiscard]] bool readable() const {
    pollfd event{socket(), POLLIN};
    return poll(&event, 1, 0) > 0;
  }

  void read() { check(redisBufferRead(context_.get())); }

  /// Null unless a whole reply has been read.
  Reply buffered_reply() {
    void* parsed = nullptr;
    check(redisGetReplyFromReader(context_.get(), &parsed));
    Reply reply(static_cast<redisReply*>(parsed));
    if (reply && reply->type == REDIS_REPLY_ERROR) {
      throw std::runtime_error(reply->str);
    }
    return reply;
  }

  Reply reply() {
    while (true) {
      if (Reply reply = buffered_reply()) {
        return reply;
      }
      write();
      read();
    }
  }

  [[nodiscard]] int socket() const { return context_->fd; }

 private:
  void check(int status) const {
    if (status != REDIS_OK) {
      throw std::runtime_error(context_->errstr);
    }
  }

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::string command_;
};

class ValkeyProducer : public Producer {
 public:
  ValkeyProducer(std::uint16_t port, bool transactions)
      : connection_(port), transactions_(transactions) {}

  void send(std::string& body) override {
    if (unconfirmed_ == window) {
      await_confirms(window - batch_messages);
    }
    if (transactions_ && held_ == 0) {
      connection_.append({"MULTI"});
    }
    add_.back() = body;
    connection_.append(add_);
    ++unconfirmed_;
    ++held_;
    if (held_ == batch_messages || held_ * body.size() >= batch_bytes) {
      end_batch();
    }
  }

  /// A transaction stays open while an earlier one syncs, so that batches form at any rate.
  void push() override {
    if (transactions_ && connection_.readable()) {
      connection_.read();
      while (const Reply reply = connection_.buffered_reply()) {
        count_confirms(*reply);
      }
    }
    if (!transactions_ || unconfirmed_ == held_) {
      end_batch();
    }
  }

  void flush() override { await_confirms(0); }

 private:
  void end_batch() {
    if (transactions_ && held_ > 0) {
      connection_.append({"EXEC"});
    }
    held_ = 0;
    connection_.write();
  }

  void await_confirms(std::size_t most_unconfirmed) {
    end_batch();
    while (unconfirmed_ > most_unconfirmed) {
      count_confirms(*connection_.reply());
    }
  }

  /// XADD is answered with an id, or inside a transaction with "QUEUED"; EXEC with all the ids.
  void count_confirms(const redisReply& reply) {
    unconfirmed_ -= reply.type == REDIS_REPLY_STRING ? 1 : reply.elements;
  }

  Connection connection_;
  bool transactions_;
  Words add_ = {"XADD", "bench", "*", "b", ""};
  std::size_t held_ = 0;
  std::size_t unconfirmed_ = 0;
};

/// For each consumer, the time part of the last id that it acknowledged. Nobody needs an entry that
/// is older than the least of them.
using Marks = std::vector<std::atomic<std::uint64_t>>;

class ValkeyConsumer : public Consumer {
 public:
  ValkeyConsumer(std::uint16_t port, const Workload& workload, std::uint32_t number, Marks& marks,
                 Tally& tally, Watchdog& watchdog)
      : connection_(port),
        number_(number),
        group_(queue_name(number % workload.queues)),
        count_(std::to_string(std::min<std::size_t>(window, batch_bytes / workload.body_bytes))),
        marks_(marks),
        tally_(tally),
        reader_(watchdog, [this](const Reader& reader) { consume(reader); }) {}

  void finish() override { reader_.stop(); }

 private:
  /// Each round trip acknowledges one batch, trims the stream and asks for the next batch.
  void consume(const Reader& reader) {
    const std::string name = std::to_string(number_);
    for (int earlier_replies = 0;;) {
      connection_.append({"XREADGROUP", "GROUP", group_, name, "COUNT", count_, "BLOCK", "0",
                          "STREAMS", "bench", ">"});
      connection_.write();
      for (; earlier_replies > 0; --earlier_replies) {
        connection_.reply();
      }
      Reply batch;
      while (!(batch = connection_.buffered_reply())) {
        if (!reader.wait_for(connection_.socket())) {
          return;
        }
        connection_.read();
      }
      take(*batch->element[0]->element[1]);
      earlier_replies = 2;
    }
  }

  void take(const redisReply& entries) {
    Words acknowledge = {"XACK", "bench", group_};
    for (const redisReply* entry : std::span(entries.element, entries.elements)) {
      tally_.take(text_of(entry->element[1]->element[1]));
      acknowledge.push_back(text_of(entry->element[0]));
    }
    connection_.append(acknowledge);
    marks_[number_] = std::stoull(std::string(acknowledge.back()));
    const std::uint64_t oldest_needed = *std::min_element(marks_.begin(), marks_.end());
    connection_.append({"XTRIM", "bench", "MINID", "~", std::to_string(oldest_needed)});
  }

  Connection connection_;
  std::uint32_t number_;
  std::string group_;
  std::string count_;
  Marks& marks_;
  Tally& tally_;
  Reader reader_;
};

class ValkeyKeys : public KeyValues {
 public:
  explicit ValkeyKeys(std::uint16_t port) : connection_(port) {}

  void put(std::string_view key, std::string_view value) override {
    connection_.append({"SET", key, value});
    connection_.reply();
  }

  std::string get(std::string_view key) override {
    connection_.append({"GET", key});
    return std::string(text_of(connection_.reply().get()));
  }

 private:
  Connection connection_;
};

class ValkeyDriver : public Driver {
 public:
  ValkeyDriver(const Workload& workload, const std::filesystem::path& folder, bool transactions)
      : workload_(workload),
        transactions_(transactions),
        marks_(workload.consumers()),
        server_({.program = find_program("valkey-server"),
                 .arguments = {"--bind", "127.0.0.1", "--port", std::to_string(port_),  //
                               "--appendonly", workload.persistent ? "yes" : "no",      //
                               "--appendfsync", "always",                               //
                               "--auto-aof-rewrite-percentage", "0", "--save", ""},
                 .folder = folder,
                 .ready_text = "Ready to accept connections"}) {
    Connection connection(port_);
    for (std::uint32_t queue = 0; queue < workload.queues; ++queue) {
      connection.append({"XGROUP", "CREATE", "bench", queue_name(queue), "0", "MKSTREAM"});
      connection.reply();
    }
  }

  Server& server() override { return server_; }
  [[nodiscard]] std::string version() const override { return server_.version_after("version="); }

  std::unique_ptr<Producer> producer() override {
    return std::make_unique<ValkeyProducer>(port_, transactions_);
  }

  std::unique_ptr<Consumer> consumer(std::uint32_t number, Tally& tally,
                                     Watchdog& watchdog) override {
    return std::make_unique<ValkeyConsumer>(port_, workload_, number, marks_, tally, watchdog);
  }

  std::unique_ptr<KeyValues> bucket() override { return std::make_unique<ValkeyKeys>(port_); }

 private:
  const Workload& workload_;
  bool transactions_;
  Marks marks_;
  std::uint16_t port_ = free_port();
  Server server_;
};

}  // namespace

std::unique_ptr<Driver> start_valkey(const Workload& workload,
                                     const std::filesystem::path& folder) {
  return std::make_unique<ValkeyDriver>(workload, folder, false);
}

std::unique_ptr<Driver> start_valkey_multi(const Workload& workload,
                                           const std::filesystem::path& folder) {
  return std::make_unique<ValkeyDriver>(workload, folder, true);
}

}  // namespace weir::bench
