#include "broker/core/receipt.h"

#include <protozero/varint.hpp>

namespace weir::core {

EncodedReceipt::EncodedReceipt(const Receipt& receipt) {
  for (const std::uint64_t field :
       {receipt.epoch, static_cast<std::uint64_t>(receipt.queue), receipt.reference.order,
        receipt.reference.serial, static_cast<std::uint64_t>(receipt.holder), receipt.turn,
        receipt.index}) {
    size_ += protozero::add_varint_to_buffer(bytes_.data() + size_, field);
  }
}

std::optional<Receipt> parse_receipt(std::string_view bytes) {
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  const auto field = [&] { return protozero::decode_varint(&next, end); };
  try {
    const Receipt receipt{field(),           QueueId{field()}, {field(), field()},
                          CallerId{field()}, field(),          field()};
    if (next == end && receipt.turn != 0) {
      return receipt;
    }
    return std::nullopt;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace weir::core
