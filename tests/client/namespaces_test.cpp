#include "tests/client/fixture.h"

namespace weir::test {
namespace {

struct TwoNamespaces : Served {
  TwoNamespaces() {
    must(client.create_namespace("other"));
    must(other.create_queue("q"));
  }

  Client other{{.servers = {broker.address()}, .namespace_name = "other", .timeout = patience}};
};

TEST_CASE_FIXTURE(TwoNamespaces, "a name means another queue in each namespace, for good") {
  fill(2);
  must(other.publish("q", {}));
  must(other.transact({}, {{"q"}, {"q"}}));
  broker.crash_and_restart();
  must(client.create_namespace("other"));
  CHECK(must(client.list_namespaces()) == Strings{"default", "other"});
  CHECK(queue().ready == 2);
  CHECK(must(other.get_queue("q")).ready == 3);
}

TEST_CASE_FIXTURE(TwoNamespaces, "deleting a namespace ends its subscriptions, and empties it") {
  auto subscription = must(other.subscribe("q", {}, Log().acker()));
  must(client.delete_namespace("other"));
  REQUIRE(eventually([&] { return !subscription.active(); }));
  CHECK(reason_of(subscription.close()) == "NAMESPACE_NOT_FOUND");
  CHECK(reason_of(other.publish("q", {})) == "NAMESPACE_NOT_FOUND");
  CHECK(reason_of(client.delete_namespace("other")) == "NAMESPACE_NOT_FOUND");
  CHECK_FALSE(client.delete_namespace("default"));

  must(client.create_namespace("other"));
  CHECK(must(other.list_queues()).empty());
}

}  // namespace
}  // namespace weir::test
