// weir-crash-broker FOLDER ADDRESS ORDERS SEED is the broker on a disk that fails to order.
//
// Each line that is added to the file ORDERS is a `DiskOrder`, a number of operations, and a
// `DiskWork` or -1. Each is answered on stdout with "done", the syncs begun and the failures made.

#include <fmt/core.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <weir/client.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "broker/grpc/server.h"
#include "storage/rocksdb/open.h"
#include "tests/crash/disk_orders.h"
#include "tests/storage/power_cut.h"
#include "tests/support/scratch.h"

namespace weir::crash {
namespace {

using test::DiskWork;
using test::PowerCut;

void say(const std::string& line) {
  fmt::print("{}\n", line);
  static_cast<void>(std::fflush(stdout));
}

void obey(PowerCut& disk, DiskOrder order, std::size_t operations, int work) {
  switch (order) {
    case DiskOrder::nothing:
      break;
    case DiskOrder::cut_after:
      disk.cut_after(operations,
                     work < 0 ? std::nullopt : std::optional(static_cast<DiskWork>(work)));
      break;
    case DiskOrder::fail_next_sync:
      disk.fail_next_sync();
      break;
    case DiskOrder::fill:
    case DiskOrder::free:
      disk.set_full(order == DiskOrder::fill);
      break;
    case DiskOrder::hold_syncs:
      disk.hold_syncs();
      break;
    case DiskOrder::release_syncs:
      disk.release_syncs();
      break;
    case DiskOrder::ignore_syncs:
      disk.ignore_syncs();
      // Otherwise the folder is mostly refused as damaged, and no history shows the loss.
      disk.keep_only_synced();
      break;
  }
}

/// Takes what was obeyed of the file, in bytes, and returns the same.
std::size_t obey_new_orders(PowerCut& disk, const std::string& file, std::size_t obeyed) {
  const std::string text = test::read_file(file);
  const std::size_t end = text.rfind('\n') + 1;
  std::istringstream lines(text.substr(obeyed, end - obeyed));
  std::size_t operations = 0;
  for (int order = 0, work = 0; lines >> order >> operations >> work;) {
    obey(disk, static_cast<DiskOrder>(order), operations, work);
    say(fmt::format("done {} {}", disk.syncs(), disk.failures()));
  }
  return end;
}

[[noreturn]] void give_up(const PowerCut& disk, const std::string& reason) {
  // If a cut is taking the files away, this waits for it to end the process.
  static_cast<void>(disk.is_cut());
  spdlog::critical("{}", reason);
  std::_Exit(EXIT_FAILURE);
}

[[noreturn]] void serve(const std::string& folder, const std::string& address,
                        const std::string& orders, std::uint64_t seed) {
  PowerCut disk(seed);
  disk.halt_at_cut([](DiskWork work) { std::_Exit(first_cut_status + static_cast<int>(work)); });
  std::thread([&, obeyed = obey_new_orders(disk, orders, 0)]() mutable {
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      obeyed = obey_new_orders(disk, orders, obeyed);
    }
  }).detach();

  auto store = storage::open_rocksdb(folder, disk.env());
  if (!store) {
    give_up(disk, store.error().message);
  }
  rpc::Server server(std::move(*store), {});
  if (server.listen(address) == 0) {
    give_up(disk, "cannot listen on " + address);
  }
  const auto ended = server.run([&] { say("serving gRPC on " + address); });
  give_up(disk, ended ? "stopped" : ended.error());
}

}  // namespace
}  // namespace weir::crash

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  spdlog::set_default_logger(spdlog::stderr_logger_mt("weir"));
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  weir::crash::serve(arguments.at(0), arguments.at(1), arguments.at(2),
                     std::stoull(arguments.at(3)));
}
