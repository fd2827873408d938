#include "bench/body.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace weir::bench {
namespace {

struct Head {
  std::uint32_t producer;
  std::uint32_t check;
  std::uint64_t sequence;
  Clock::time_point sent;
};

// Far longer than a storage engine's compression window, yet short enough to stay in cache.
constexpr std::size_t period_bytes = std::size_t{2} << 20;

/// Two periods long, so that a body of up to one period can start anywhere in the first.
const std::string& noise() {
  static const std::string bytes = [] {
    std::string made(2 * period_bytes, '\0');
    std::ranges::generate(made, [random = std::mt19937()]() mutable { return random() & 0xff; });
    return made;
  }();
  return bytes;
}

std::string_view filling(const Head& head, std::size_t body_bytes) {
  const std::size_t start = std::size_t{head.producer} * 1'299'709 + head.sequence * body_bytes;
  return std::string_view(noise()).substr(start % period_bytes, body_bytes - sizeof(Head));
}

std::uint32_t check_of(const Head& head) {
  constexpr std::uint64_t odd = 0x9e37'79b9'7f4a'7c15;
  const auto sent = static_cast<std::uint64_t>(head.sent.time_since_epoch().count());
  return (((head.producer * odd + head.sequence) * odd + sent) * odd) >> 32;
}

}  // namespace

void write_body(const Stamp& stamp, std::string& body) {
  Head head{.producer = stamp.producer, .sequence = stamp.sequence, .sent = stamp.sent};
  head.check = check_of(head);
  std::memcpy(body.data(), &head, sizeof head);
  filling(head, body.size()).copy(body.data() + sizeof head, body.size() - sizeof head);
}

std::optional<Stamp> read_body(std::string_view body, std::size_t expected_bytes) {
  if (body.size() != expected_bytes) {
    return std::nullopt;
  }
  Head head{};
  std::memcpy(&head, body.data(), sizeof head);
  if (head.check != check_of(head) || body.substr(sizeof head) != filling(head, body.size())) {
    return std::nullopt;
  }
  return Stamp{head.producer, head.sequence, head.sent};
}

}  // namespace weir::bench
