#include "client/src/parcel.h"

#include "client/src/fields.h"
#include "weir/v1/message.pb.h"

namespace weir::detail {
namespace {

Received read_delivery(std::string_view encoded) {
  Received received{.encoded = encoded};
  wire::Reader reader = wire::read(encoded);
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case wire::bytes_field(v1::Delivery::kMessageFieldNumber):
        received.message = wire::take_bytes(reader);
        received.body = find_field(received.message, v1::Message::kBodyFieldNumber).value_or("");
        break;
      case wire::bytes_field(v1::Delivery::kIdFieldNumber):
        received.id = wire::take_bytes(reader);
        break;
      case wire::bytes_field(v1::Delivery::kReceiptFieldNumber):
        received.receipt = wire::take_bytes(reader);
        break;
      case wire::number_field(v1::Delivery::kAttemptFieldNumber):
        received.attempt = reader.get_uint32();
        break;
      default:
        reader.skip();
    }
  }
  return received;
}

}  // namespace

std::shared_ptr<Parcel> read_parcel(const Bytes& frame, int number) {
  auto parcel = std::make_shared<Parcel>();
  parcel->frame = frame;
  parcel->messages.reserve(count_fields(frame.view, number));
  for (wire::Reader reader = wire::read(frame.view); next_field(reader, number);) {
    parcel->messages.push_back({read_delivery(wire::take_bytes(reader)), parcel.get()});
  }
  return parcel;
}

}  // namespace weir::detail
