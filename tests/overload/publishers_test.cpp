#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "proto/wire/transport.h"
#include "tests/overload/load.h"

namespace weir::test {
namespace {

/// Sets a variable for the processes that start while it lasts.
class Exported {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe)
  Exported(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) {
      before_ = before;
    }
    setenv(name, (before_.empty() ? value : before_ + ":" + value).c_str(), 1);
  }
  ~Exported() { setenv(name_, before_.c_str(), 1); }
  // NOLINTEND(concurrency-mt-unsafe)

 private:
  const char* name_;
  std::string before_;
};

/// Its syncs wait while the file `stall` exists.
Broker broker_that_stalls(const std::filesystem::path& stall) {
  const Exported library("LD_PRELOAD", WEIR_STALLING_DISK);
  const Exported sanitizer("ASAN_OPTIONS", "verify_asan_link_order=0");
  const Exported file("WEIR_STALL", stall.string());
  return Broker();
}

/// Writes without waiting for answers, and reads them afterwards.
struct Flooder {
  void flood(const Broker& broker, const v1::PublishBatchRequest& batch, std::size_t frames,
             std::atomic<std::size_t>& finished_writing) {
    const Stubs stubs(broker);
    LongContext context;
    const auto stream = stubs.broker->PublishStream(&context);
    for (std::size_t i = 0; i < frames && stream->Write(batch); ++i) {
    }
    ++finished_writing;
    stream->WritesDone();
    for (v1::PublishBatchResponse response; stream->Read(&response);) {
      for (const v1::PublishResult& result : response.results()) {
        ++results[result.error().reason()];
      }
    }
    status = stream->Finish();
    reason = context.reason();
  }

  std::map<v1::Reason, std::size_t> results;
  grpc::Status status;
  std::string reason;
};

}  // namespace

TEST_CASE("publishers that flood a stalled disk are refused, and all that is confirmed is kept") {
  const Scratch scratch;
  Broker broker = broker_that_stalls(scratch / "stall");
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs'");
  Bystander bystander(broker);
  write_file(scratch / "stall", "");

  const auto batch = batch_of("jobs", 4, 250 * kib);
  std::vector<Flooder> flooders(scaled(32, 200));
  std::atomic<std::size_t> finished_writing = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(flooders.size());
    for (Flooder& flooder : flooders) {
      threads.emplace_back([&] { flooder.flood(broker, batch, 48, finished_writing); });
    }
    // The broker lets only so many wait.
    const auto others_are_through = [&] {
      bystander.be_served();
      return finished_writing + 8 >= flooders.size();
    };
    CHECK(eventually(others_are_through, 5 * patience));
    CHECK(stubs.call(&Data::Publish, "destination: 'jobs'").reason == "DISK_BUSY");
    bystander.be_served();
    check_peak_below(broker, 1000 * mib);
    std::filesystem::remove(scratch / "stall");
  }

  std::size_t confirmed = 0;
  for (Flooder& flooder : flooders) {
    CHECK((flooder.status.ok() || flooder.reason == "BROKER_BUSY"));
    confirmed += flooder.results[v1::REASON_UNSPECIFIED];
    flooder.results.erase(v1::REASON_UNSPECIFIED);
    flooder.results.erase(v1::DISK_BUSY);
    CHECK(flooder.results.empty());
  }
  CHECK(confirmed >= 500);
  broker.crash_and_restart();
  CHECK(Stubs(broker).queue("jobs").ready() == confirmed);
}

TEST_CASE("frames that go on and on take bounded memory, and the largest message passes after") {
  Broker broker;
  const Stubs stubs(broker);
  stubs.must(&Admin::CreateQueue, "name: 'jobs' settings { max_message_bytes: 67108864 }");
  const std::vector<grpc::Slice> slices(1024, wire::to_slice(std::string(mib, 'x')));
  const grpc::ByteBuffer gibibyte(slices.data(), slices.size());
  std::vector<grpc::Status> statuses(scaled(4, 64));
  {
    std::vector<std::jthread> threads;
    threads.reserve(statuses.size());
    for (std::size_t i = 0; i < statuses.size(); ++i) {
      threads.emplace_back([&, i] {
        RawCall call(narrow_channel(broker.address()),
                     i % 2 == 0 ? "/weir.v1.Broker/PublishStream" : "/weir.v1.Broker/Publish");
        call.write(gibibyte);
        statuses[i] = call.finish();
      });
    }
    // gRPC may reset anybody's call here, so this one tries again.
    CHECK(
        eventually([&] { return stubs.call(&Data::Publish, "destination: 'jobs'").status.ok(); }));
  }
  for (const grpc::Status& status : statuses) {
    CHECK(status.error_code() == grpc::RESOURCE_EXHAUSTED);
  }
  check_peak_below(broker, scaled(1000, 1400) * mib);
  const auto largest = batch_of("jobs", 1, wire::largest_message_bytes);
  CHECK_FALSE(Stubs(broker).must(&Data::PublishBatch, largest).results(0).has_error());
}

TEST_CASE("a compressed frame is refused before it is inflated") {
  Broker broker;
  const Stubs stubs(broker);
  Bystander bystander(broker);
  Context context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::PublishBatchResponse response;
  const auto batch = batch_of("bystander", 1, scaled(100, 1000) * mib);
  CHECK(stubs.broker->PublishBatch(&context, batch, &response).error_code() == grpc::UNIMPLEMENTED);
  check_peak_below(broker, 100 * mib);
  bystander.be_served();
}

}  // namespace weir::test
