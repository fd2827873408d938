// Takes orders at a steady pace. It neither knows nor cares whether they can be charged just now.

#include <thread>

#include "orders.h"

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const unsigned count = argc == 2 ? program::number(argv[1]) : 0;
  if (count == 0) {
    fmt::print(stderr, "usage: weir-order-producer COUNT\n");
    return 2;
  }
  weir::Client client = orders::connect();

  program::say("producer", fmt::format("taking {} orders, two a second", count));
  for (unsigned order = 1; order <= count; ++order) {
    std::this_thread::sleep_for(500ms);
    // Returns once the order is on disk.
    program::must(client.publish(orders::queue, {.body = fmt::format("order {}", order)}));
  }
  program::say("producer", fmt::format("all {} orders were accepted", count));
}
