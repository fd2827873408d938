#include "tests/client/fixture.h"

namespace weir::test {

Strings numbers(std::size_t first, std::size_t end) {
  Strings all;
  for (std::size_t number = first; number < end; ++number) {
    all.push_back(std::to_string(number));
  }
  return all;
}

Client connect(const std::string& address, Duration timeout) {
  return Client({.servers = {address}, .timeout = timeout});
}

void Log::add(std::string_view entry) const {
  const std::lock_guard lock(shared_->mutex);
  shared_->entries.emplace_back(entry);
}

Strings Log::entries() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->entries;
}

std::size_t Log::size() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->entries.size();
}

bool Log::reaches(std::size_t count) const {
  return eventually([&] { return size() >= count; });
}

bool Log::gets(const std::string& entry) const {
  return eventually([&] { return std::ranges::count(entries(), entry) > 0; });
}

Handler Log::acker() const {
  return [log = *this](const Delivery& delivery) {
    log.add(delivery.body());
    return ack();
  };
}

std::function<void(const Error&)> Log::reasons() const {
  return [log = *this](const Error& error) { log.add(error.reason); };
}

void Served::fill(std::size_t count, const QueueSettings& settings) {
  must(client.create_queue("q", settings));
  Publisher publisher = client.publisher("q");
  for (const std::string& body : numbers(0, count)) {
    publisher.send({.body = body});
  }
  REQUIRE(publisher.flush().confirmed == count);
}

QueueInfo Served::queue(std::string_view name) {
  return must(client.get_queue(name));
}

bool Served::settles_at(std::uint64_t ready, std::uint64_t leased) {
  return eventually([&] {
    const auto info = client.get_queue("q");
    return info && info->ready == ready && info->leased == leased && info->retrying == 0;
  });
}

std::vector<Delivery> Served::peek_all(std::string_view name, const Filter& filter) {
  std::vector<Delivery> all;
  PeekOptions options{.filter = filter, .page_size = 1000};
  do {
    const PeekPage page = must(client.peek(name, options));
    all.insert(all.end(), page.messages.begin(), page.messages.end());
    options.page_token = page.next_page_token;
  } while (!options.page_token.empty());
  return all;
}

Strings Served::bodies(std::string_view name, const Filter& filter) {
  Strings all;
  for (const Delivery& delivery : peek_all(name, filter)) {
    all.emplace_back(delivery.body());
  }
  return all;
}

bool Served::comes_to(std::string_view name, std::uint64_t ready) {
  return eventually([&] {
    const auto info = client.get_queue(name);
    return info && info->ready == ready;
  });
}

bool Served::stalls_on(std::string_view reason) {
  return eventually([&] {
    const std::optional<Stall> stall = queue().stats.stall;
    return stall && stall->reason == reason;
  });
}

}  // namespace weir::test
