#include "broker/core/receipt.h"

#include <protozero/varint.hpp>

namespace weir::core {

EncodedReceipt::EncodedReceipt(const Receipt& receipt) {
  for (const std::uint64_t field :
       {receipt.epoch, static_cast<std::uint64_t>(receipt.queue), receipt.reference.order,
        receipt.reference.serial, static_cast<std::uint64_t>(receipt.holder), receipt.turn}) {
    size_ += protozero::add_varint_to_buffer(bytes_.data() + size_, field);
  }
  size_ += sizeof(receipt.index);
  set_index(bytes_.data() + size_, receipt.index);
}

std::optional<Receipt> parse_receipt(std::string_view bytes) {
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  const auto field = [&] { return protozero::decode_varint(&next, end); };
  try {
    Receipt receipt{field(), QueueId{field()}, {field(), field()}, CallerId{field()}, field()};
    if (end - next != sizeof(receipt.index) || receipt.turn == 0) {
      return std::nullopt;
    }
    receipt.index = (static_cast<std::uint8_t>(next[0]) << 8) | static_cast<std::uint8_t>(next[1]);
    return receipt;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace weir::core
