#include <doctest/doctest.h>
#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/eventually.h"
#include "tests/support/process.h"
#include "tests/support/says.h"

namespace weir::test {
namespace {

std::string bench(const Scratch& scratch, std::string_view flags) {
  return fmt::format("exec weir-bench --scratch '{}' {}", scratch.path().string(), flags);
}

bool some_process_works_in(const Scratch& scratch) {
  const std::string folder = std::filesystem::canonical(scratch.path());
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::error_code gone;
    if (std::filesystem::read_symlink(process.path() / "cwd", gone).string().starts_with(folder)) {
      return true;
    }
  }
  return false;
}

TEST_CASE("a short run against Weir gives a table and well-formed JSON") {
  const Scratch scratch;
  const std::string json_path = scratch / "results.json";
  const Finished finished = run(bench(
      scratch, fmt::format("--only weir --workload persistent-1k,lone-transient,half-rate,nacked "
                           "--repeat 2 --seconds 0.05 --json '{}'",
                           json_path)));
  REQUIRE_MESSAGE(finished.status == 0, finished.err);
  CHECK(finished.out.find("| persistent-1k ") != std::string::npos);

  const nlohmann::json workloads = nlohmann::json::parse(read_file(json_path)).at("workloads");
  REQUIRE(workloads.size() == 4);
  const auto figures = [&](int index) {
    return workloads[index].at("contestants")[0].at("figures");
  };
  CHECK(figures(0).at("deliveries_per_second").at("turns").size() == 2);
  CHECK(figures(1).at("median_latency_us").at("value").get<double>() > 0);
  CHECK(workloads[3].at("targets")[0].at("target").at("against").get<std::string>() ==
        "persistent-1k");
}

TEST_CASE("the workloads that relay, spread, delay or repeat messages deliver each once") {
  const Scratch scratch;
  const Finished finished = run(bench(scratch,
                                      "--only weir --repeat 2 --seconds 0.05 --workload "
                                      "ack-publish,queues-in-runs,own-delays,dedup-content"));
  CHECK_MESSAGE(finished.status == 0, finished.out);
}

TEST_CASE("batches and requests deliver each once, and are compared with their plain kin") {
  const Scratch scratch;
  const Finished finished =
      run(bench(scratch, "--only weir --repeat 2 --seconds 0.05 --workload batches,request-reply"));
  INFO(finished.out);
  CHECK(finished.status == 0);
  CHECK(says(finished.out, "x persistent-1k "));
  CHECK(says(finished.out, "x lone-transient "));
}

TEST_CASE("a bucket's reads, writes and cached reads give the values that were written") {
  const Scratch scratch;
  const Finished finished =
      run(bench(scratch,
                "--only weir --repeat 2 --seconds 0.05 --keys 1000 --workload "
                "bucket-reads,bucket-writes,cached-reads"));
  INFO(finished.out);
  CHECK(finished.status == 0);
  CHECK(says(finished.out, "| bucket-writes | deliveries "));
}

TEST_CASE("a peer that cannot be run is listed with the reason") {
  const Scratch scratch;
  const Finished finished =
      run(R"(PATH=${PATH%%:*} )" + bench(scratch, "--only valkey --workload transient-1k"));
  CHECK(finished.status == 0);
  const bool explained =
      finished.out.find("- valkey: valkey-server is not on PATH") != std::string::npos ||
      finished.out.find("- valkey: weir-bench was built without") != std::string::npos;
  CHECK_MESSAGE(explained, finished.out);
}

TEST_CASE("a benchmark that is killed leaves neither a broker nor its data behind") {
  const Scratch scratch;
  const Process process(bench(scratch, "--only weir --workload idle-persistent --seconds 600"));
  REQUIRE(eventually([&] { return some_process_works_in(scratch); }));
  process.signal(SIGKILL);
  CHECK(eventually([&] { return !some_process_works_in(scratch); }));
  CHECK(eventually([&] { return std::filesystem::is_empty(scratch.path()); }));
}

}  // namespace
}  // namespace weir::test
