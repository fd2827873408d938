// weir-crash-client ADDRESS BOARD HISTORY SLOT SEED plays one part of the workload through the SDK,
// and records what it does, until it is killed.

#include <fmt/core.h>
#include <weir/client.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "tests/crash/board.h"
#include "tests/crash/history.h"
#include "tests/crash/workload.h"

namespace weir::crash {
namespace {

using namespace std::chrono_literals;
using Random = std::mt19937_64;

template <typename T>
Fate fate_of(const Result<T>& result) {
  if (result) {
    return Fate::ok;
  }
  return result.error().reason == "OUTCOME_UNKNOWN" ? Fate::unknown : Fate::failed;
}

class Player {
 public:
  explicit Player(const std::vector<std::string>& arguments)
      : board_(Board::map(arguments.at(1))),
        recorder_(arguments.at(2)),
        slot_(std::stoul(arguments.at(3))),
        seed_(std::stoull(arguments.at(4))),
        part_(parts.at(slot_)),
        client_({{arguments.at(0)}, space_names.at(part_.space), part_.hasty ? 150ms : 30s}) {}

  void play() {
    if (part_.produces) {
      const std::jthread second([this] { publish_with_dedup(Random(seed_ + 1)); });
      const std::jthread third([this] { publish_in_transactions(Random(seed_ + 2)); });
      publish_pipelined(Random(seed_));
    }
    std::vector<Subscription> subscriptions;
    for (const Queue queue : {Queue::work, Queue::audit, Queue::results, Queue::dead}) {
      if (queue != Queue::dead || part_.space == 0 || board_->draining) {
        subscriptions.push_back(consume(queue));
      }
    }
    while (std::ranges::all_of(subscriptions, &Subscription::active)) {
      std::this_thread::sleep_for(100ms);
    }
    std::_Exit(EXIT_FAILURE);
  }

 private:
  /// A producer's places in `Board::Slot::served`.
  enum Way : std::uint8_t { pipelined, blocking, transacting };

  Put new_put(bool fans_out, bool large = false) {
    return make_put(++board_->last_key, fans_out, large);
  }

  void end(Operation& operation, Fate fate, std::size_t place) {
    operation.fate = fate;
    recorder_.end(operation);
    if (fate == Fate::ok) {
      board_->slots[slot_].served.at(place) = operation.invoked;
    }
  }

  static void confirm(Put& put, const Published& published) {
    put.id = published.id;
    put.duplicate = published.duplicate;
  }

  void end(Operation& operation, const Result<Published>& result, Way way) {
    if (result) {
      confirm(operation.puts[0], *result);
    }
    end(operation, fate_of(result), way);
  }

  [[noreturn]] void publish_pipelined(Random random) {
    Publisher publisher = client_.publisher(topic_name, {.max_unconfirmed_messages = 64});
    const std::uint64_t stream = ++board_->last_key;
    while (true) {
      for (auto burst = random() % (board_->lull ? 2 : 16); burst > 0; --burst) {
        Operation operation{
            .puts = {new_put(true, board_->surge)}, .stream = stream, .space = part_.space};
        recorder_.invoke(operation);
        publisher.send(publication_of(operation.puts[0]).message,
                       [this, operation](const Result<Published>& result) mutable {
                         end(operation, result, pipelined);
                       });
      }
      std::this_thread::sleep_for(random() % 50 * 1ms);
    }
  }

  /// As an app that reads a file and saves its place only now and then.
  [[noreturn]] void publish_with_dedup(Random random) {
    auto& next = board_->slots[slot_].next_dedup;
    next -= std::min<std::uint64_t>(next, 10);
    while (true) {
      const std::uint64_t line = random() % 8 == 0 ? random() % (next + 1) : next.load();
      Operation operation{.puts = {new_put(true)}, .space = part_.space};
      operation.puts[0].dedup = (board_->round << 40) + (slot_ << 32) + line + 1;
      recorder_.invoke(operation);
      const auto result = client_.publish(topic_name, publication_of(operation.puts[0]).message);
      end(operation, result, blocking);
      next += result && line == next ? 1 : 0;
      std::this_thread::sleep_for(random() % 20 * 1ms);
    }
  }

  [[noreturn]] void publish_in_transactions(Random random) {
    while (true) {
      Operation operation{.stream = ++board_->last_key, .space = part_.space};
      std::vector<Publication> publications;
      for (auto count = 2 + (random() % 3); count > 0; --count) {
        operation.puts.push_back(new_put(random() % 2 == 0));
        publications.push_back(publication_of(operation.puts.back()));
      }
      if (random() % 10 == 0) {
        publications.push_back({"missing"});
      }
      recorder_.invoke(operation);
      const auto result = client_.transact({}, publications);
      for (std::size_t index = 0; result && index < operation.puts.size(); ++index) {
        confirm(operation.puts[index], result->published.at(index));
      }
      end(operation, fate_of(result), transacting);
      std::this_thread::sleep_for(random() % 60 * 1ms);
    }
  }

  Subscription consume(Queue queue) {
    const char* name = queue_names.at(static_cast<std::size_t>(queue));
    const auto handle = [this, queue, subscribed = now()](Lease lease) {
      Sighting sighting = sighting_of(lease.delivery());
      sighting.queue = queue;
      sighting.space = part_.space;
      sighting.subscribed = subscribed;
      recorder_.see(sighting);
      // One handler sees the messages in order, while many settlements await their answers.
      std::thread(&Player::settle, this, sighting, std::move(lease)).detach();
    };
    const auto tell = [name](const Error& error) {
      if (error.code != Code::unavailable) {
        fmt::print(stderr, "{}: {}\n", name, error.message);
      }
    };
    const SubscribeOptions options{
        .prefetch = 48, .ack_mode = AckMode::manual, .wait_for_broker = false, .on_error = tell};
    return client_.subscribe(name, options, handle).value();
  }

  Operation decide(Queue queue, Key key, std::uint32_t attempt) {
    Operation operation{.settle = Settle{queue, key, Action::ack, attempt}, .space = part_.space};
    const std::uint64_t roll = dice(key, 7) % 100;
    if (queue != Queue::work || roll >= 45) {
      return operation;
    }
    if (roll < 3 || (roll < 12 && attempt == 1)) {
      operation.settle->action = Action::nack;
    } else if (roll < 6 || roll >= 42) {
      operation.settle->action = Action::reject;
    } else {
      operation.stream = ++board_->last_key;
      for (auto count = 1 + (roll % 2); count > 0; --count) {
        operation.puts.push_back(new_put(false));
      }
    }
    return operation;
  }

  void settle(const Sighting& sighting, Lease lease) {
    const Queue queue = sighting.queue;
    const Key key = sighting.key;
    Operation operation = decide(queue, key, lease.delivery().attempt());
    operation.settle->subscribed = sighting.subscribed;
    const Action action = operation.settle->action;
    Outcome outcome = action == Action::ack ? ack() : action == Action::nack ? nack() : reject();
    std::vector<Publication> publications;
    for (const Put& put : operation.puts) {
      const auto& [destination, message] = publications.emplace_back(publication_of(put));
      static_cast<void>(outcome.and_publish(destination, message));
    }
    recorder_.invoke(operation);
    const bool by_own_call = !publications.empty() && dice(key, 8) % 4 == 0;
    const Fate fate = by_own_call ? fate_of(client_.transact({&lease, 1}, publications))
                                  : fate_of(lease.settle_and_wait(std::move(outcome)));
    end(operation, fate, static_cast<std::size_t>(queue));
  }

  std::shared_ptr<Board> board_;
  Recorder recorder_;
  std::size_t slot_;
  std::uint64_t seed_;
  Part part_;
  Client client_;
};

}  // namespace
}  // namespace weir::crash

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  weir::crash::Player({argv + 1, argv + argc}).play();
}
