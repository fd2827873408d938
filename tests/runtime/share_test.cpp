#include "broker/runtime/share.h"

#include <doctest/doctest.h>

#include <optional>

namespace weir::runtime {
namespace {

using namespace std::chrono_literals;

struct Shared {
  Pool pool{{.transient_bytes = 1000, .uncommitted_bytes = 200, .cache_bytes = 100}};
  core::Time now{1000s};
  int first_woken = 0;
  std::optional<Share> first{std::in_place, pool, [this] { ++first_woken; }};
  Share second{pool, [] {}};
};

TEST_CASE_FIXTURE(Shared, "a namespace alone has the whole of each budget") {
  const core::Usage most = first->update({.transient_bytes = 900, .cache_bytes = 500}, now);
  CHECK(most.transient_bytes == 1000);
  CHECK(most.cache_bytes == 100);
  CHECK(most.reference_bytes == core::Budgets().reference_bytes);
  CHECK(first->reclaim(now) == core::never);
  CHECK(first_woken == 0);
}

TEST_CASE_FIXTURE(Shared, "a hard limit is what the others leave") {
  first->update({.transient_bytes = 900}, now);
  CHECK(second.update({.transient_bytes = 50}, now).transient_bytes == 100);
  first->update({.transient_bytes = 1200}, now);
  CHECK(second.update({}, now).transient_bytes == 0);
  first.reset();
  CHECK(second.update({}, now).transient_bytes == 1000);
}

TEST_CASE_FIXTURE(Shared, "a namespace that floods the disk leaves another room to publish") {
  first->update({.uncommitted_bytes = 200}, now);
  CHECK(second.update({}, now).uncommitted_bytes >= 100);
  second.update({.uncommitted_bytes = 10}, now);
  CHECK(second.reclaim(now) == core::never);
  CHECK(second.update({.uncommitted_bytes = 10}, now).uncommitted_bytes == 100);
  CHECK(first->update({.uncommitted_bytes = 200}, now).uncommitted_bytes == 190);
}

TEST_CASE_FIXTURE(Shared, "two namespaces that fill their caches get half each") {
  first->update({.cache_bytes = 100}, now);
  second.update({.cache_bytes = 60}, now);
  CHECK(second.reclaim(now) == core::never);
  CHECK(first_woken == 1);
  CHECK(first->update({.cache_bytes = 100}, now).cache_bytes == 50);
  CHECK(second.update({.cache_bytes = 60}, now).cache_bytes == 50);
}

TEST_CASE_FIXTURE(Shared, "an idle namespace is woken to give all its cache to a busy one") {
  first->update({.cache_bytes = 30}, now);
  now += 1min;
  CHECK(second.update({.cache_bytes = 80}, now).cache_bytes == 100);
  CHECK(second.reclaim(now) == core::never);
  CHECK(first_woken == 1);
  CHECK(first->update({.cache_bytes = 30}, now).cache_bytes == 20);
  first->update({.cache_bytes = 20}, now);

  // Reclaiming again so soon is put off, and not forgotten.
  second.update({.cache_bytes = 100}, now);
  now = second.reclaim(now);
  CHECK(first_woken == 1);
  CHECK(second.reclaim(now) == core::never);
  CHECK(first_woken == 2);
  CHECK(first->update({.cache_bytes = 20}, now).cache_bytes == 0);
}

}  // namespace
}  // namespace weir::runtime
