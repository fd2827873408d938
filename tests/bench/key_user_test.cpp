#include "bench/key_user.h"

#include <doctest/doctest.h>

#include <map>

namespace weir::bench {
namespace {

using Values = std::map<std::string, std::string>;

class KeysInMemory : public KeyValues {
 public:
  explicit KeysInMemory(Values& values) : values_(values) {}

  void put(std::string_view key, std::string_view value) override {
    values_[std::string(key)] = value;
  }
  std::string get(std::string_view key) override { return values_[std::string(key)]; }

 private:
  Values& values_;
};

TEST_CASE("the users of a bucket write every key between them") {
  const Workload workload{.producers = 3, .keys = 10};
  Values values;
  for (std::uint32_t number = 0; number < workload.producers; ++number) {
    KeyUser user(workload, number, std::make_unique<KeysInMemory>(values));
    for (std::uint32_t index = 0; index < user.own_keys(); ++index) {
      user.write_own(index);
    }
  }
  CHECK(values.size() == 10);
  CHECK(values.contains("key-9"));
}

TEST_CASE("a value that is missing, stale, changed or another key's is noticed") {
  const Workload workload{.keys = 2};
  Values values;
  KeyUser user(workload, 0, std::make_unique<KeysInMemory>(values));
  user.write_own(0);
  const std::string stale = values.at("key-0");
  for (const std::uint32_t index : {0, 1, 1}) {
    user.write_own(index);
  }
  CHECK_NOTHROW(user.check_own(0));
  std::string changed = values.at("key-0");
  changed.back() ^= 1;
  for (const std::string& wrong : {std::string(), stale, changed, values.at("key-1")}) {
    values["key-0"] = wrong;
    CHECK_THROWS_WITH(user.check_own(0), doctest::Contains("key-0"));
  }
}

}  // namespace
}  // namespace weir::bench
