#include "client/src/response.h"

#include "client/src/fields.h"

namespace weir::detail {
namespace {

void read_proto(wire::Reader& reader, google::protobuf::Message& proto) {
  if (!proto.ParseFromString(reader.get_string())) {
    throw protozero::exception();
  }
}

}  // namespace

Response read_response(const Incoming& frame) {
  Response response;
  const std::vector<std::string_view> runs = frame->runs();
  // Deliveries come last, and are read in one go.
  for (wire::RunReader reader(runs); reader.next();) {
    switch (reader.tag_and_type()) {
      case wire::bytes_field(v1::SubscribeResponse::kSubscribedFieldNumber):
        read_proto(reader, response.subscribed.emplace());
        break;
      case wire::bytes_field(v1::SubscribeResponse::kBreakerFieldNumber):
        read_proto(reader, response.breaker.emplace());
        break;
      case wire::bytes_field(v1::SubscribeResponse::kSettledFieldNumber):
        response.settled.push_back(read_settle_verdicts(wire::take_bytes(reader)));
        break;
      case wire::number_field(v1::SubscribeResponse::kDroppedFieldNumber):
        response.dropped = reader.get_uint64();
        break;
      case wire::number_field(v1::SubscribeResponse::kDemandFieldNumber):
        response.demand = reader.get_uint64();
        break;
      case wire::bytes_field(v1::SubscribeResponse::kBatchesFieldNumber):
        read_proto(reader, response.batches.emplace_back());
        break;
      case wire::bytes_field(v1::SubscribeResponse::kDeliveriesFieldNumber):
        response.deliveries =
            read_parcel(runs, frame, v1::SubscribeResponse::kDeliveriesFieldNumber);
        return response;
      default:
        reader.skip();
    }
  }
  return response;
}

}  // namespace weir::detail
