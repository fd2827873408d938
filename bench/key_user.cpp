#include "bench/key_user.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "bench/body.h"

namespace weir::bench {
namespace {

std::string key_name(std::uint32_t key) {
  return "key-" + std::to_string(key);
}

}  // namespace

KeyUser::KeyUser(const Workload& workload, std::uint32_t number, std::unique_ptr<KeyValues> bucket)
    : workload_(workload),
      number_(number),
      bucket_(std::move(bucket)),
      versions_((workload.keys + workload.producers - 1 - number) / workload.producers),
      value_(workload.body_bytes, '\0') {}

void KeyUser::write_own(std::uint32_t index) {
  write_body({own_key(index), ++versions_[index]}, value_);
  bucket_->put(key_name(own_key(index)), value_);
}

void KeyUser::check_own(std::uint32_t index) {
  check(own_key(index), versions_[index]);
}

void KeyUser::step() {
  if (workload_.sending == Sending::key_writes) {
    write_own(random_() % own_keys());
  } else {
    check(random_() % workload_.keys, 1);
  }
}

void KeyUser::check(std::uint32_t key, std::uint64_t version) {
  const std::optional<Stamp> stamp = read_body(bucket_->get(key_name(key)), workload_.body_bytes);
  if (!stamp || stamp->producer != key || stamp->sequence != version) {
    throw std::runtime_error(
        fmt::format("{} does not have the value that was last written", key_name(key)));
  }
}

}  // namespace weir::bench
