#include "tests/simulation/records.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "broker/core/keys.h"

namespace weir::simulation {
namespace {

namespace keys = core::keys;

/// What the other records say of the references, or what the references call for.
struct Bookkeeping {
  /// By the key of the record, or of the start of the lane, that they are about.
  std::map<std::string, std::uint64_t> holders;
  std::map<std::string, std::uint64_t> parked;
  std::map<std::string, std::uint64_t> lanes;
  std::set<std::string> expiries;
  std::set<std::string> payloads;
};

void add_reference(Bookkeeping& needed, core::QueueId queue, core::LaneKind lane,
                   const std::string& key, const stored::Reference& reference) {
  const core::ChunkId chunk{reference.chunk_epoch(), reference.chunk_number()};
  const core::Place place = keys::place_of_reference(key);
  ++needed.holders[keys::holders(chunk)];
  needed.payloads.insert(keys::chunk(chunk));
  needed.lanes[keys::reference(queue, lane, {})] += reference.slots_size();
  if (lane == core::LaneKind::parked) {
    needed.parked[keys::group(queue, core::GroupId{place.order})] += reference.slots_size();
  }
  Time expires;
  Time earliest = core::never;
  for (const std::int64_t step : reference.expiry_steps()) {
    earliest = std::min(earliest, expires += Duration(step));
  }
  if (earliest != core::never && lane != core::LaneKind::delayed) {
    needed.expiries.insert(keys::expiry(queue, {earliest, lane, place}));
  }
}

void add_backlog(Bookkeeping& kept, Bookkeeping& needed, const stored::Backlog& backlog,
                 const Disk& disk) {
  const core::QueueId queue{backlog.id()};
  std::uint64_t references = 0;
  std::uint64_t chunk_bytes = 0;
  for (const core::LaneKind lane : core::all_lanes) {
    const std::string start = keys::reference(queue, lane, {});
    if (const std::uint64_t messages = backlog.lanes(static_cast<int>(lane)).messages();
        messages != 0) {
      kept.lanes[start] = messages;
    }
    const auto end = disk.records.lower_bound(keys::reference(queue, lane, core::end_of_lane));
    for (auto next = disk.records.lower_bound(start); next != end; ++next) {
      const auto& [key, value] = *next;
      const auto reference = keys::parse<stored::Reference>(key, *value);
      add_reference(needed, queue, lane, key, reference);
      const auto chunk =
          disk.payloads.find(keys::chunk({reference.chunk_epoch(), reference.chunk_number()}));
      ++references;
      chunk_bytes += chunk == disk.payloads.end() ? 0 : chunk->second->size();
    }
  }
  require(backlog.references() == references && backlog.chunk_bytes() == chunk_bytes,
          "a backlog's sum of its chunks disagrees with the references");
}

}  // namespace

void check_records(const Disk& disk, const State& state, Trace& trace) {
  Bookkeeping kept;
  Bookkeeping needed;
  std::set<std::uint64_t> queues;
  std::size_t messages = 0;
  for (const auto& [key, value] : disk.records) {
    const keys::Kind kind = keys::kind_of(key);
    if (kind == keys::Kind::queue) {
      queues.insert(keys::parse<stored::Queue>(key, *value).id());
    } else if (kind == keys::Kind::backlog) {
      const auto backlog = keys::parse<stored::Backlog>(key, *value);
      require(queues.contains(backlog.id()), "a deleted queue's backlog is left");
      add_backlog(kept, needed, backlog, disk);
    } else if (kind == keys::Kind::group) {
      const auto group = keys::parse<stored::Group>(key, *value);
      require(queues.contains(group.queue()), "a deleted queue's group is left");
      if (group.parked() != 0) {
        trace.reach("parked");
        kept.parked[key] = group.parked();
      }
    } else if (kind == keys::Kind::reference) {
      messages += keys::parse<stored::Reference>(key, *value).slots_size();
    } else if (kind == keys::Kind::holders) {
      kept.holders[key] = keys::parse<stored::Holders>(key, *value).references();
    } else if (kind == keys::Kind::expiry) {
      kept.expiries.insert(key);
    }
  }
  for (const auto& [key, value] : disk.payloads) {
    kept.payloads.insert(key);
  }
  require(kept.holders == needed.holders, "the counts of holders disagree with the references");
  require(kept.lanes == needed.lanes, "the counts of lanes disagree with the references");
  require(kept.parked == needed.parked,
          "the counts of parked messages disagree with the references");
  require(kept.expiries == needed.expiries, "the expiry records disagree with the references");
  require(kept.payloads == needed.payloads, "the payloads are not those that are referred to");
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
