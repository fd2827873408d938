#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "tests/crash/board.h"
#include "tests/crash/disk_orders.h"
#include "tests/crash/history.h"
#include "tests/storage/power_cut.h"
#include "tests/support/process.h"
#include "tests/support/relay.h"

namespace weir::crash {

/// When the power goes, as in `PowerCut::cut_after`.
struct Cut {
  std::size_t operations = 0;
  std::optional<test::DiskWork> only{};
};

/// The processes of a run: one broker after another on one folder, and a client for each part.
/// A call throws if a process ends by itself, other than by a power cut, or if work does not go on.
class Stage {
 public:
  /// Defines the workload in `data`, or in a scratch folder, and leaves nothing running.
  explicit Stage(std::uint64_t seed, const std::filesystem::path& data = {});

  /// These kill the last broker, and do not wait for the new one.
  void start_weir();
  void start_on_faulty_disk(std::optional<Cut> cut = {});
  void kill_broker();
  [[nodiscard]] test::Process& broker() { return *broker_; }
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] bool has_served() const;

  struct DiskCounts {
    std::size_t syncs = 0;
    std::size_t failures = 0;
  };
  /// Returns once it is obeyed, or the power is cut.
  DiskCounts order(DiskOrder order, Cut cut = {});
  /// What a cut interrupted, if one has ended the broker.
  std::optional<test::DiskWork> power_cut();

  /// Kills the part's last client.
  void start_client(std::size_t slot);
  void start_producers();
  void start_consumers();
  [[nodiscard]] test::Process& client(std::size_t slot) { return *clients_.at(slot); }
  [[nodiscard]] test::Relay& relay() { return relay_; }
  [[nodiscard]] Board& board() { return *board_; }

  /// These return early if the power is cut.
  void await(std::string_view what, const std::function<bool()>& condition);
  /// Until a publish and a settlement that begin after this call have succeeded.
  void await_traffic();
  /// The same for each client, and each way to publish.
  void await_everybody();

  /// Kills the clients and the broker, and has new ones empty every queue. Gives all that happened
  /// since the last call, and leaves nothing running.
  History drain();
  /// Copies the last history and the data to a folder that outlasts the run.
  [[nodiscard]] std::filesystem::path keep_evidence() const;

 private:
  void send(DiskOrder order, Cut cut);
  void start_clients(bool producers);
  void kill_clients();
  [[nodiscard]] bool served_since(std::size_t slot, Instant time) const;
  [[nodiscard]] bool queues_are_empty() const;

  std::mt19937_64 random_;
  test::Scratch folder_;
  std::filesystem::path data_;
  std::string address_;
  test::Relay relay_;
  std::shared_ptr<Board> board_;
  std::optional<test::Process> broker_;
  std::array<std::optional<test::Process>, parts.size()> clients_;
  std::size_t clients_started_ = 0;
  std::size_t orders_sent_ = 0;
};

}  // namespace weir::crash
