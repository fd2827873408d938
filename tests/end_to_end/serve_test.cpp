#include <fmt/core.h>

#include "tests/end_to_end/stubs.h"

namespace weir::test {
namespace {

bool mentions(const Finished& finished, std::string_view words) {
  INFO(finished.err);
  return finished.err.find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("SIGTERM tells consumers, exits 0 and spends no attempt") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  stubs.must(&Data::Publish, "destination: 'jobs'");
  Context context;
  const auto stream = stubs.broker->Subscribe(&context);
  stream->Write(proto<v1::SubscribeRequest>("start { source: 'jobs' }"));
  REQUIRE(eventually([&] { return stubs.queue("jobs").leased() == 1; }));

  CHECK(broker.stop().status == 0);
  for (v1::SubscribeResponse response; stream->Read(&response);) {
  }
  CHECK(stream->Finish().error_code() == grpc::UNAVAILABLE);
  CHECK(context.reason() == "SHUTTING_DOWN");
  broker.start();
  CHECK(Stubs(broker).must(&Data::Receive, "queue: 'jobs'").deliveries(0).attempt() == 1);
}

TEST_CASE(
    "an address that is not loopback is refused without --insecure, before anything is made") {
  const Scratch scratch;
  const Finished refused =
      run(fmt::format("weir serve --data '{}' --listen 0.0.0.0:0", (scratch / "data").string()));
  CHECK(refused.status == 2);
  CHECK(mentions(refused, "--insecure"));
  CHECK_FALSE(std::filesystem::exists(scratch / "data"));
}

TEST_CASE("a second broker on the same port or folder is refused, and the first goes on") {
  const Broker broker;
  const Scratch scratch;
  const auto serve = [](const std::filesystem::path& data, const std::string& address) {
    return run(fmt::format("weir serve --data '{}' --listen {}", data.string(), address));
  };
  const Finished same_port = serve(scratch.path(), broker.address());
  CHECK(same_port.status == 1);
  CHECK(mentions(same_port, "cannot listen on " + broker.address()));
  const Finished same_folder = serve(broker.data(), free_address());
  CHECK(same_folder.status == 1);
  CHECK(mentions(same_folder, "in use"));
  CHECK(serve(scratch.path(), "7400").status == 2);
  Stubs(broker).must(&Admin::CreateQueue, "name: 'jobs'");
}

}  // namespace weir::test
