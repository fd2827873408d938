#include "tests/simulation/records.h"

#include <set>
#include <string>

#include "broker/core/keys.h"
#include "tests/simulation/audited.h"

namespace weir::simulation {

namespace keys = core::keys;

void check_sound(const Disk& disk) {
  for (const auto& [fault, count] : Audited(disk, false).report.faults) {
    require(false, "the stored records disagree: {}", fault);
  }
}

void check_records(const Disk& disk, const State& state, Trace& trace) {
  check_sound(disk);
  std::set<std::uint64_t> queues;
  std::size_t messages = 0;
  for (const auto& [key, value] : disk.records) {
    const keys::Kind kind = keys::kind_of(key);
    if (kind == keys::Kind::queue) {
      queues.insert(keys::parse<stored::Queue>(key, *value).id());
    } else if (kind == keys::Kind::backlog) {
      require(queues.contains(keys::parse<stored::Backlog>(key, *value).id()),
              "a deleted queue's backlog is left");
    } else if (kind == keys::Kind::group) {
      const auto group = keys::parse<stored::Group>(key, *value);
      require(queues.contains(group.queue()), "a deleted queue's group is left");
      if (group.parked() != 0) {
        trace.reach("parked");
      }
    } else if (kind == keys::Kind::reference) {
      messages += keys::parse<stored::Reference>(key, *value).slots_size();
    }
  }
  std::size_t expected = 0;
  for (const auto& [name, queue] : state.queues) {
    expected += queue.persistent() ? queue.copies.size() : 0;
  }
  require(messages == expected, "{} messages are stored, not {}", messages, expected);
}

void check_nothing_leaked(const Disk& disk) {
  using enum keys::Kind;
  const std::set lasting{timeline, counters, queue, topic, binding, backlog, job, evictions};
  for (const auto& [key, value] : disk.records) {
    require(lasting.contains(keys::kind_of(key)), "a record of kind {} is left for ever",
            static_cast<int>(keys::kind_of(key)));
  }
}

}  // namespace weir::simulation
