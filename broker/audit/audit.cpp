#include "broker/audit/audit.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "broker/audit/bucket_audit.h"
#include "broker/audit/tally.h"
#include "broker/core/core.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/message.h"

namespace weir::audit {
namespace {

namespace keys = core::keys;
using core::QueueId;
using keys::Kind;
using storage::Record;
using storage::Table;

}  // namespace

struct AuditedChunk {
  core::MessageId first;
  std::uint32_t bytes = 0;
  /// For each slot, whether a queue has its message.
  std::vector<bool> listed;
  std::uint32_t references = 0;
  std::uint32_t recorded_references = 0;
};

struct AuditedQueue {
  explicit AuditedQueue(QueueId id) : tally(id) {}

  void lose(core::MessageId id) {
    auto& runs = report.lost_ids;
    if (runs.empty() || runs.back().first + runs.back().count != id) {
      runs.push_back({id});
    }
    ++runs.back().count;
    ++report.lost;
  }

  /// Its name is empty until its definition is found.
  QueueReport report;
  bool transient = false;
  Tally tally;
};

class Audit::Parts {
 public:
  Parts(FindPayload find_payload, bool incomplete)
      : find_payload_(std::move(find_payload)), incomplete_(incomplete) {}

  /// Runs `step`, and takes a record that cannot be parsed for one that is gone.
  template <typename Step>
  void carefully(const Step& step) {
    try {
      step();
    } catch (const core::Damage& damage) {
      fault(damage.what());
    }
  }

  void add_payload(Record record) {
    const core::ChunkId id = keys::chunk_of(record.key);
    const core::ChunkPtr chunk = core::Chunk::parse(id, std::move(record.value));
    chunks_[id] = {chunk->id(0), static_cast<std::uint32_t>(chunk->record().size()),
                   std::vector<bool>(chunk->slots())};
    mended.put(Table::payloads, std::move(record.key), storage::Value(chunk, &chunk->record()));
  }

  void add_record(Record record) {
    const auto& [key, value] = record;
    if (key.empty()) {
      keys::throw_damage(key, "has no key");
    }
    switch (keys::kind_of(key)) {
      case Kind::counters:
        recorded_next_id_ = keys::parse<stored::Counters>(key, value).next_id();
        return;
      case Kind::backlog: {
        const auto saved = keys::parse<stored::Backlog>(key, value);
        queue(QueueId{saved.id()}).tally.restore(saved);
        return;
      }
      case Kind::group: {
        const auto saved = keys::parse<stored::Group>(key, value);
        queue(QueueId{saved.queue()}).tally.restore(saved);
        return;
      }
      case Kind::reference:
        add_reference(*core::Reference::parse(record, keys::lane_of_reference(key), pins_),
                      keys::queue_of_reference(key));
        return;
      case Kind::holders:
        add_holders(record);
        return;
      case Kind::expiry:
        expect(expiries_.erase(key) != 0, "an expiry record has no message");
        return;
      case Kind::original:
        add_original(std::move(record));
        return;
      case Kind::bucket:
      case Kind::in_bucket:
        note_id(static_cast<std::uint64_t>(buckets_.add(std::move(record))));
        return;
      default:
        if (is_usable_definition(record)) {
          definitions_.push_back(std::move(record));
        }
    }
  }

  Report finish() {
    expect(expiries_.empty(), "a message with a TTL has no expiry record");
    expect(recorded_next_id_ >= next_id_ || next_id_ <= 1, "the counter of queue ids is behind");
    for (auto& [id, each] : queues_) {
      expect(each.tally.agrees(each.report.name.empty()),
             fmt::format("queue {} does not hold what its counts say", name_of(id)));
    }
    std::ranges::move(buckets_.finish(incomplete_), std::back_inserter(definitions_));
    settle_chunks();
    for (auto& [id, each] : queues_) {
      finish_queue(id, each);
    }
    stored::Counters counters;
    counters.set_next_id(std::max(next_id_, recorded_next_id_));
    definitions_.push_back({keys::counters(), counters.SerializeAsString()});

    std::ranges::sort(report_.queues, {}, &QueueReport::name);
    std::ranges::sort(definitions_, {}, &Record::key);
    carefully([&] { const core::Core loaded(budgets_, 1, definitions_, {}); });
    for (Record& record : definitions_) {
      mended.put(std::move(record.key), std::move(record.value));
    }
    return std::move(report_);
  }

  storage::Batch mended;

 private:
  void fault(const std::string& what) { ++report_.faults[what]; }
  bool expect(bool holds, std::string_view otherwise) {
    if (!holds) {
      fault(std::string(otherwise));
    }
    return holds;
  }

  void note_id(std::uint64_t id) { next_id_ = std::max(next_id_, id + 1); }

  AuditedQueue& queue(QueueId id) {
    note_id(static_cast<std::uint64_t>(id));
    return queues_.try_emplace(id, id).first->second;
  }

  std::string name_of(QueueId id) {
    const std::string& name = queue(id).report.name;
    return name.empty() ? fmt::format("number {}", static_cast<std::uint64_t>(id)) : name;
  }

  /// For all else that a core loads at its start.
  bool is_usable_definition(const Record& record) {
    const auto& [key, value] = record;
    switch (keys::kind_of(key)) {
      case Kind::queue: {
        const auto saved = keys::parse<stored::Queue>(key, value);
        AuditedQueue& defined = queue(QueueId{saved.id()});
        defined.transient = saved.settings().transient();
        defined.report.name = saved.name();
        return take_name(saved.name(), Kind::queue);
      }
      case Kind::topic: {
        const auto saved = keys::parse<stored::Topic>(key, value);
        note_id(saved.id());
        return take_name(saved.name(), Kind::topic);
      }
      case Kind::binding: {
        const auto saved = keys::parse<stored::Binding>(key, value);
        note_id(saved.id());
        return is_a(Kind::topic, saved.topic()) && is_a(Kind::queue, saved.binding().queue())
                   ? true
                   : expect(false, fmt::format("the binding of {} to {} has lost one of its ends",
                                               saved.topic(), saved.binding().queue()));
      }
      case Kind::schedule:
        return !keys::parse<stored::Schedule>(key, value).name().empty();
      case Kind::job: {
        const v1::Job job = keys::parse<stored::Job>(key, value).job();
        return expect(job.status() != v1::Job::RUNNING || is_a(Kind::queue, job.queue()),
                      "a running job has lost its queue");
      }
      default:
        return true;
    }
  }

  bool take_name(const std::string& name, Kind kind) {
    return expect(names_.try_emplace(name, kind).second, "a topic has the name of a queue");
  }
  [[nodiscard]] bool is_a(Kind kind, const std::string& name) const {
    const auto found = names_.find(name);
    return found != names_.end() && found->second == kind;
  }

  AuditedChunk* find_chunk(core::ChunkId id) {
    if (!chunks_.contains(id)) {
      if (auto payload = find_payload_(keys::chunk(id))) {
        carefully([&] { add_payload({keys::chunk(id), std::move(*payload)}); });
      }
    }
    const auto found = chunks_.find(id);
    return found == chunks_.end() ? nullptr : &found->second;
  }

  void add_reference(core::Reference& reference, QueueId id) {
    AuditedQueue& owner = queue(id);
    AuditedChunk* chunk = find_chunk(reference.stored->id);
    for (core::Entry& entry : reference.entries) {
      if (chunk == nullptr || chunk->first != reference.first_id ||
          entry.slot >= chunk->listed.size()) {
        fault(fmt::format("a message of queue {} has lost its content", name_of(id)));
        owner.lose(reference.id_of(entry));
      } else if (owner.tally.take_position(entry.position)) {
        chunk->listed[entry.slot] = true;
        continue;
      } else {
        fault(fmt::format("a message is twice in queue {}", name_of(id)));
      }
      entry.state = core::Entry::State::gone;
      --reference.live;
    }
    if (chunk == nullptr || reference.live == 0) {
      return;
    }
    ++chunk->references;
    owner.tally.add(reference, chunk->bytes);
    mended.put(keys::reference(id, reference.lane, reference.place), reference.serialize(scratch_));
    if (const core::Time time = reference.earliest_expiry();
        time != core::never && reference.lane != core::LaneKind::delayed) {
      mended.put(*expiries_.insert(keys::expiry(id, {time, reference.lane, reference.place})).first,
                 "");
    }
  }

  void add_holders(const Record& record) {
    const auto saved = keys::parse<stored::Holders>(record.key, record.value);
    AuditedChunk* chunk = find_chunk(keys::chunk_of(std::string_view(record.key).substr(1)));
    if (expect(chunk != nullptr, "a chunk of messages is missing")) {
      chunk->recorded_references = saved.references();
      expect(saved.bytes() == chunk->bytes, "a chunk's size is misstated");
    }
  }

  /// A lost message must not be taken for a duplicate when it is published again.
  void add_original(Record record) {
    static_cast<void>(keys::parse<stored::Original>(record.key, record.value));
    if (incomplete_ || !report_.faults.empty()) {
      report_.forgot_dedup_ids = true;
    } else {
      mended.put(std::move(record.key), std::move(record.value));
    }
  }

  void settle_chunks() {
    const QueueId strays{std::max(next_id_, recorded_next_id_)};
    for (auto& [id, chunk] : chunks_) {
      const bool list_lost =
          chunk.references < chunk.recorded_references || chunk.recorded_references == 0;
      if (expect(!list_lost, "a chunk of messages has lost a queue's list of them")) {
        expect(chunk.references == chunk.recorded_references, "a chunk's holders are miscounted");
      }
      // A lost commit may have moved a message, and that leaves no other trace.
      if (list_lost || incomplete_) {
        carefully([&, id = id, &chunk = chunk] { adopt(id, chunk.listed, strays); });
      }
      if (chunk.references == 0) {
        mended.erase(Table::payloads, keys::chunk(id));
        continue;
      }
      stored::Holders holders;
      holders.set_references(chunk.references);
      holders.set_bytes(chunk.bytes);
      mended.put(keys::holders(id), holders.SerializeAsString());
    }
  }

  void adopt(core::ChunkId id, const std::vector<bool>& listed, QueueId strays) {
    if (std::ranges::count(listed, false) == 0) {
      return;
    }
    const auto chunk = core::Chunk::parse(id, find_payload_(keys::chunk(id)).value_or(""));
    core::Parcel parcel{pins_.pin(id), {}, {}, chunk->id(0), chunk->published(), stray_messages_};
    wire::MessageView view;
    for (std::size_t slot = 0; slot < chunk->slots(); ++slot) {
      // An empty slot's message went nowhere, or has been repacked away.
      if (!listed[slot] && !chunk->message(slot).empty() &&
          wire::parse_message(chunk->message(slot), view)) {
        parcel.entries.push_back({core::first_position(0) + stray_messages_++,
                                  static_cast<std::uint32_t>(view.size()),
                                  static_cast<std::uint16_t>(slot)});
      }
    }
    if (!parcel.entries.empty()) {
      core::Reference reference(std::move(parcel));
      reference.place = {reference.entries.front().position, reference.entered};
      queue(strays).report.origin = QueueReport::Origin::strays;
      add_reference(reference, strays);
    }
  }

  void finish_queue(QueueId id, AuditedQueue& audited) {
    QueueReport& report = audited.report;
    report.messages = audited.tally.messages();
    const std::uint64_t recorded = audited.tally.recorded_messages();
    report.lost = std::max(report.lost, recorded - std::min(recorded, report.messages));
    if (!audited.transient) {
      audited.tally.write(mended);
    }
    // Otherwise it was deleted, and a broker goes on sweeping it away.
    const bool wanted = incomplete_ || report.origin == QueueReport::Origin::strays;
    if (report.name.empty() && wanted && report.messages + report.lost != 0) {
      define(id, report);
    }
    if (!report.name.empty() && !audited.transient) {
      report_.queues.push_back(std::move(report));
    }
  }

  void define(QueueId id, QueueReport& report) {
    report.name = fmt::format("salvaged-{}", static_cast<std::uint64_t>(id));
    while (!names_.try_emplace(report.name, Kind::queue).second) {
      report.name += '_';
    }
    if (report.origin == QueueReport::Origin::defined) {
      report.origin = QueueReport::Origin::definition_gone;
    }
    stored::Queue saved;
    saved.set_name(report.name);
    saved.set_id(static_cast<std::uint64_t>(id));
    *saved.mutable_settings() = core::complete(report.name, v1::QueueSettings()).value();
    definitions_.push_back({keys::queue(report.name), saved.SerializeAsString()});
  }

  FindPayload find_payload_;
  bool incomplete_;
  Report report_;
  BucketAudit buckets_{report_, mended};

  // A reference cannot be parsed without these.
  core::Budgets budgets_;
  core::Journal journal_;
  core::Chunks pins_{journal_, budgets_, 0};
  stored::Reference scratch_;

  std::vector<Record> definitions_;
  std::map<std::string, Kind> names_;
  std::map<QueueId, AuditedQueue> queues_;
  absl::btree_map<core::ChunkId, AuditedChunk> chunks_;
  /// The records that references call for, until they are found.
  absl::btree_set<std::string> expiries_;
  std::uint64_t next_id_ = 1;
  std::uint64_t recorded_next_id_ = 0;
  std::uint64_t stray_messages_ = 0;
};

Audit::Audit(FindPayload find_payload, bool incomplete)
    : parts_(std::make_unique<Parts>(std::move(find_payload), incomplete)) {}

Audit::~Audit() = default;

void Audit::add(Table table, Record record) {
  parts_->carefully([&] {
    table == Table::payloads ? parts_->add_payload(std::move(record))
                             : parts_->add_record(std::move(record));
  });
}

Report Audit::finish() {
  return parts_->finish();
}

storage::Batch Audit::take_mended() {
  return std::exchange(parts_->mended, {});
}

}  // namespace weir::audit
