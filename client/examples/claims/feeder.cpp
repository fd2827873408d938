// Submits claims 1 to COUNT. It keeps no note of how far it came: after a crash it starts again
// from the first, and the broker knows by their dedup ids which it already has.

#include "claims.h"

int main(int argc, char** argv) {
  const unsigned count = argc == 2 ? program::number(argv[1]) : 0;
  if (count == 0) {
    fmt::print(stderr, "usage: weir-claim-feeder COUNT\n");
    return 2;
  }
  weir::Client client = claims::connect();

  weir::Publisher publisher = client.publisher(claims::submitted);
  for (unsigned sent = 0; sent < count; ++sent) {
    const std::string claim = fmt::format("claim {}", sent + 1);
    const unsigned amount = 1 + (sent * 37 % 1000);
    publisher.send(
        {.body = claim, .headers = {{"amount", std::to_string(amount)}}, .dedup_id = claim});
  }

  const weir::Flushed flushed = publisher.flush();
  for (const weir::FailedRun& run : flushed.failures) {
    program::say("feeder", fmt::format("{} claims failed: {}", run.count, run.error.message));
  }
  program::say("feeder", fmt::format("{} claims are in, of which {} already were",
                                     flushed.confirmed, flushed.duplicates));
  return flushed ? 0 : 1;
}
