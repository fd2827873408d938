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

std::shared_ptr<Held> Held::share() {
  return {parcel->shared_from_this(), this};
}

std::stop_source Held::stop_source() const {
  const std::lock_guard lock(parcel->stop_sources_mutex);
  return parcel->stop_sources[this];
}

std::shared_ptr<Parcel> read_parcel(const std::vector<std::string_view>& runs,
                                    std::shared_ptr<const void> frame, int number) {
  auto parcel = std::make_shared<Parcel>();
  parcel->frame = std::move(frame);
  std::size_t count = 0;
  for (const std::string_view run : runs) {
    count += count_fields(run, number);
  }
  parcel->messages.reserve(count);
  for (const std::string_view run : runs) {
    for (wire::Reader reader = wire::read(run); next_field(reader, number);) {
      parcel->messages.push_back({read_delivery(wire::take_bytes(reader)), parcel.get()});
    }
  }
  return parcel;
}

std::vector<Delivery> read_deliveries(const Bytes& response, int number) {
  const auto parcel = read_parcel({response.view}, response.owner, number);
  std::vector<Delivery> deliveries;
  deliveries.reserve(parcel->messages.size());
  for (const Held& held : parcel->messages) {
    deliveries.emplace_back(std::shared_ptr<const Held>(parcel, &held));
  }
  return deliveries;
}

}  // namespace weir::detail
