#include "client/src/producer.h"

#include <utility>

#include "client/src/fields.h"
#include "client/src/identity.h"
#include "proto/wire/time.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {

void Numbering::append_to(std::string& request, int field) const {
  wire::Writer outer(request);
  wire::Writer producer(outer, static_cast<protozero::pbf_tag_type>(field));
  wire::put_bytes(producer, v1::Producer::kIdFieldNumber, producer_id);
  producer.add_uint64(v1::Producer::kSequenceFieldNumber, sequence);
  producer.add_uint64(v1::Producer::kSettledBelowFieldNumber, settled_below);
  if (first_sent_ago) {
    const auto ago = std::chrono::ceil<wire::Duration>(*first_sent_ago);
    wire::put_bytes(producer, v1::Producer::kFirstSentAgoFieldNumber,
                    wire::to_proto(ago).SerializeAsString());
  }
}

Producers::Producer Producers::borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    return {new_unique_id()};
  }
  Producer producer = std::move(idle_.back());
  idle_.pop_back();
  return producer;
}

void Producers::give_back(Producer producer) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(producer));
}

}  // namespace weir::detail
