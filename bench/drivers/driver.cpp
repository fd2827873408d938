#include "bench/drivers/driver.h"

#include <stdexcept>

namespace weir::bench {
namespace {

bool any(const Workload& /*workload*/) {
  return true;
}

bool portable(const Workload& workload) {
  return !workload.weir_only();
}

bool portable_queues(const Workload& workload) {
  return portable(workload) && workload.keys == 0;
}

bool syncs_batches(const Workload& workload) {
  return portable(workload) && workload.persistent &&
         (workload.sending == Sending::pipelined || workload.sending == Sending::paced);
}

#ifndef WEIR_BENCH_PEERS
std::unique_ptr<Driver> left_out(const Workload& /*workload*/,
                                 const std::filesystem::path& /*folder*/) {
  throw std::runtime_error("weir-bench was built without the CMake option WEIR_BENCH_PEERS");
}
#define WEIR_PEER(start) left_out
#else
#define WEIR_PEER(start) start
#endif

}  // namespace

std::vector<Contestant> all_contestants() {
  return {{"weir", start_weir, any},
          {"rabbitmq", WEIR_PEER(start_rabbitmq), portable_queues},
          {"nats", WEIR_PEER(start_nats), portable_queues},
          {"valkey", WEIR_PEER(start_valkey), portable},
          {"valkey-multi", WEIR_PEER(start_valkey_multi), syncs_batches}};
}

}  // namespace weir::bench
