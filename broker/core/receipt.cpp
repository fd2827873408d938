#include "broker/core/receipt.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace weir::core {
namespace {

constexpr std::ptrdiff_t entry_bytes = 4;

std::uint16_t two_bytes_at(const char* bytes) {
  return (static_cast<std::uint8_t>(bytes[0]) << 8) | static_cast<std::uint8_t>(bytes[1]);
}

/// Makes the usual position a small number. It is its own inverse.
std::uint64_t shorten(std::uint64_t position) {
  return position ^ first_position(0);
}

}  // namespace

EncodedReceipt::EncodedReceipt(const Receipt& receipt) {
  for (const std::uint64_t field :
       {receipt.epoch, static_cast<std::uint64_t>(receipt.queue), shorten(receipt.reference.order),
        receipt.reference.serial, receipt.epoch - receipt.first_id.epoch, receipt.first_id.number,
        static_cast<std::uint64_t>(receipt.holder), receipt.turn}) {
    size_ += protozero::add_varint_to_buffer(bytes_.data() + size_, field);
  }
  size_ += entry_bytes;
  set_entry(bytes_.data() + size_, receipt);
}

std::optional<Receipt> parse_receipt(std::string_view bytes) {
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  const auto field = [&] { return protozero::decode_varint(&next, end); };
  try {
    const std::uint64_t epoch = field();
    Receipt receipt{epoch,
                    QueueId{field()},
                    {shorten(field()), field()},
                    {epoch - field(), field()},
                    CallerId{field()},
                    field()};
    if (end - next != entry_bytes || receipt.turn == 0 || receipt.turn >= Receipt::turn_limit) {
      return std::nullopt;
    }
    receipt.index = two_bytes_at(next);
    receipt.slot = two_bytes_at(next + 2);
    return receipt;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::string receipt_prefix(std::uint64_t epoch) {
  std::string prefix;
  protozero::add_varint_to_buffer(&prefix, epoch);
  return prefix;
}

}  // namespace weir::core
