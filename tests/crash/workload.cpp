#include "tests/crash/workload.h"

#include <charconv>
#include <stdexcept>
#include <string_view>

#include "tests/support/eventually.h"

namespace weir::crash {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t work_attempts = 3;
constexpr std::size_t largest_body_bytes = 900'000;

std::string_view body_of(Key key) {
  static const std::string noise = [] {
    std::string bytes(2 * largest_body_bytes, '\0');
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      bytes[index] = static_cast<char>(dice(index, 0));
    }
    return bytes;
  }();
  const bool large = key % 2 == 1;
  const std::uint64_t roll = dice(key, 1) % 200;
  const std::size_t most = large ? largest_body_bytes : roll < 2 ? 100'000 : roll < 50 ? 4000 : 100;
  return std::string_view(noise).substr(dice(key, 2) % largest_body_bytes, dice(key, 3) % most);
}

std::uint64_t group_of(Key key) {
  return dice(key, 4) % 3 == 0 ? 1 + (dice(key, 5) % 24) : 0;
}

std::string text_or_none(std::uint64_t number) {
  return number == 0 ? "" : std::to_string(number);
}

Headers headers_of(Key key) {
  return {{"mark", std::to_string(dice(key, 6))}};
}

template <typename T>
void must(const Result<T>& result) {
  if (!result) {
    throw std::runtime_error("cannot define the workload: " + result.error().message);
  }
}

void define_space(Client client) {
  // Waits are short, so that work goes on between faults. The bounds keep the disk small.
  const QueueSettings usual{.lease = 1s,
                            .max_attempts = unlimited,
                            .backoff = 5ms,
                            .max_backoff = 20ms,
                            .max_messages = 400,
                            .max_bytes = 48 << 20,
                            .reclaim_grace = 20ms};
  QueueSettings work = usual;
  work.max_attempts = work_attempts;
  QueueSettings audit = usual;
  audit.single_active = true;
  must(client.create_queue("work.dead", usual));
  must(client.create_queue("work", work));
  must(client.create_queue("audit", audit));
  must(client.create_queue("results", usual));
  must(client.create_topic(topic_name, {.dedup_window = 24h}));
  must(client.bind(topic_name, {.queue = "work"}));
  must(client.bind(topic_name, {.queue = "audit"}));
}

}  // namespace

void define_workload(const std::string& address) {
  for (const char* space : space_names) {
    must(Client({.servers = {address}, .timeout = test::patience}).create_namespace(space));
    define_space(Client({{address}, space, test::patience}));
  }
}

std::uint64_t dice(Key key, std::uint64_t salt) {
  std::uint64_t mixed = (key * 16) + salt + 1;
  for (int round = 0; round < 3; ++round) {
    mixed *= 0x9e37'79b9'7f4a'7c15;
    mixed ^= mixed >> 32;
  }
  return mixed;
}

Put make_put(std::uint64_t number, bool fans_out, bool large) {
  const Key key = (2 * number) + (large ? 1 : 0);
  return {key, fans_out, group_of(key)};
}

Publication publication_of(const Put& put) {
  return {put.fans_out ? topic_name : "results",
          {.body = std::string(body_of(put.key)),
           .headers = headers_of(put.key),
           .correlation_id = std::to_string(put.key),
           .message_group = text_or_none(put.group),
           .dedup_id = text_or_none(put.dedup)}};
}

Sighting sighting_of(const Delivery& delivery) {
  Sighting sighting{.time = now(), .id = std::string(delivery.id())};
  const std::string_view key = delivery.correlation_id();
  std::from_chars(key.data(), key.data() + key.size(), sighting.key);
  sighting.intact = delivery.body() == body_of(sighting.key) &&
                    delivery.headers() == headers_of(sighting.key) &&
                    delivery.message_group() == text_or_none(group_of(sighting.key));
  if (const auto letter = delivery.dead_letter()) {
    sighting.rejected = letter->reason == "rejected";
    sighting.unearned = !sighting.rejected && letter->attempts != work_attempts;
  }
  return sighting;
}

}  // namespace weir::crash
