#include "bench/checker.h"

#include <doctest/doctest.h>

#include <initializer_list>

#include "bench/body.h"

namespace weir::bench {
namespace {

constexpr std::size_t body_bytes = 128;

std::string body(std::uint64_t sequence, std::uint32_t producer = 0) {
  std::string bytes(body_bytes, '\0');
  write_body({producer, sequence}, bytes);
  return bytes;
}

void deliver(Tally& tally, std::initializer_list<std::uint64_t> sequences) {
  for (const std::uint64_t sequence : sequences) {
    tally.take(body(sequence));
  }
}

TEST_CASE("messages may arrive in any order, at any of a queue's consumers") {
  Checker checker({.body_bytes = body_bytes, .producers = 2, .consumers_per_queue = 2});
  deliver(checker.tally(0), {2, 0});
  deliver(checker.tally(1), {1});
  checker.tally(1).take(body(0, 1));
  CHECK(checker.faults({3, 1}) == Faults{});
}

TEST_CASE("a lost message is caught, even when a repeat makes up the count") {
  Checker checker({.body_bytes = body_bytes});
  deliver(checker.tally(0), {0, 2});
  CHECK(checker.faults({3}) == Faults{.lost = 1});
  deliver(checker.tally(0), {2});
  CHECK(checker.faults({3}) == Faults{.lost = 1, .surplus = 1});
}

TEST_CASE("a message that two consumers of one queue both get is a repeat") {
  Checker checker({.body_bytes = body_bytes, .consumers_per_queue = 2});
  deliver(checker.tally(0), {0, 1});
  deliver(checker.tally(1), {1});
  CHECK(checker.faults({2}) == Faults{.surplus = 1});
}

TEST_CASE("every queue of a fan-out must get every message") {
  Checker checker({.body_bytes = body_bytes, .queues = 2});
  deliver(checker.tally(0), {0, 1});
  deliver(checker.tally(1), {0});
  CHECK(checker.faults({2}) == Faults{.lost = 1});
}

TEST_CASE("where queues take turns, each must get its own messages and no others") {
  Checker checker({.body_bytes = body_bytes, .queues = 2, .run_length = 2});
  deliver(checker.tally(0), {0, 1, 4, 5});
  deliver(checker.tally(1), {2, 3, 6});
  CHECK(checker.faults({7}) == Faults{});
  deliver(checker.tally(0), {7});
  CHECK(checker.faults({8}) == Faults{.lost = 1, .corrupted = 1});
}

TEST_CASE("a flipped bit anywhere in a body, or a missing byte, is caught") {
  Checker checker({.body_bytes = body_bytes});
  for (std::size_t bit = 0; bit < 8 * body_bytes; ++bit) {
    std::string damaged = body(0);
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    checker.tally(0).take(damaged);
  }
  checker.tally(0).take(body(0).substr(0, body_bytes - 1));
  CHECK(checker.faults({1}) == Faults{.lost = 1, .corrupted = 8 * body_bytes + 1});
}

}  // namespace
}  // namespace weir::bench
