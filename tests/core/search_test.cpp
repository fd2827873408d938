#include "broker/core/id_text.h"
#include "tests/core/rig.h"

namespace weir::test {

TEST_CASE("a message that is nacked while it is sought by id is still found") {
  Rig rig({.window_bytes = 0, .page_bytes = 1, .chunk_messages = 1});
  rig.create_queue("jobs");
  rig.publish("jobs", numbers(1, 20));
  const Got last = rig.take("jobs").back();
  rig.restart(0s);
  const CallerId worker = rig.subscribe("jobs", 0);

  rig.hold_reads(true);
  v1::DeadLetterMessageRequest request;
  request.set_queue("jobs");
  request.set_id(std::string(core::IdText().of(last.id)));
  rig.send(request);
  rig.send(worker, core::Settle{{{last.receipt, v1::RECLAIM}, {last.receipt, v1::NACK}}});
  rig.hold_reads(false);
  CHECK(rig.queue("jobs").retrying() == 0);
  CHECK(rig.queue("jobs").ready() == 19);
}

}  // namespace weir::test
