#include "tests/storage/calls.h"

#include <fmt/format.h>

#include <cstring>

namespace weir::test {
namespace {

using namespace storage;

template <typename T, typename Call>
std::future<Result<T>> answer_to(Call call) {
  const auto promise = std::make_shared<std::promise<Result<T>>>();
  auto answer = promise->get_future();
  call([promise](Result<T> result) { promise->set_value(std::move(result)); });
  return answer;
}

}  // namespace

Result<Ownership> acquire(Store& store, std::string name) {
  return answer_to<Ownership>([&](const auto& done) { store.acquire(std::move(name), done); })
      .get();
}

Result<> erase(Store& store, std::string name) {
  return answer_to<void>([&](const auto& done) { store.erase(std::move(name), done); }).get();
}

std::vector<std::string> list(Store& store) {
  return must(
      answer_to<std::vector<std::string>>([&](const auto& done) { store.list(done); }).get());
}

Owner::Owner(Store& from, std::string name) : Owner(from, must(acquire(from, std::move(name)))) {}

std::future<Result<Committed>> Owner::send(Batch batch) const {
  return answer_to<Committed>(
      [&](const auto& done) { store->commit(ownership, std::move(batch), done); });
}

Result<Committed> Owner::commit(Batch batch) const {
  return send(std::move(batch)).get();
}

Result<ReadResult> Owner::read(Read read) const {
  return answer_to<ReadResult>(
             [&](const auto& done) { store->read(ownership, std::move(read), done); })
      .get();
}

void Owner::put(std::string key, std::string value, Table table) const {
  must(commit(putting(std::move(key), std::move(value), table)));
}

std::optional<std::string> Owner::get(std::string key, Table table) const {
  return must(read({.keys = {{table, std::move(key)}}})).values.at(0);
}

Batch putting(std::string key, std::string value, Table table) {
  Batch batch;
  batch.put(table, std::move(key), std::make_shared<const std::string>(std::move(value)));
  return batch;
}

std::string numbered(std::size_t number) {
  return fmt::format("{:016}", number);
}

std::string noise(std::size_t bytes, std::uint64_t seed) {
  // Tests are not optimised, and <random> would take seconds over the sizes that some need.
  std::string text(bytes + sizeof(seed), '\0');
  char* const start = text.data();
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(seed)) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    const std::uint64_t word = seed ^ (seed >> 32);
    std::memcpy(start + offset, &word, sizeof(word));
  }
  text.resize(bytes);
  return text;
}

}  // namespace weir::test
