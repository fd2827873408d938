#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/core/types.h"

namespace weir::core {

/// Names one delivery of one message, so that settling it needs no table of leases.
struct Receipt {
  /// Leases end with the process that granted them.
  std::uint64_t epoch = 0;
  QueueId queue{};
  Place reference;
  CallerId holder{};
  /// Tells this delivery from other deliveries of the same message. Never zero.
  std::uint64_t turn = 0;
  /// Of the message among its reference's entries.
  std::uint16_t index = 0;
};

/// A receipt's fields as varints, but for the index, which is the last two bytes.
class EncodedReceipt {
 public:
  explicit EncodedReceipt(const Receipt& receipt);

  /// Makes the receipt that ends at `end` name another entry, far faster than encoding it anew.
  static void set_index(char* end, std::uint16_t index) {
    end[-2] = static_cast<char>(index >> 8);
    end[-1] = static_cast<char>(index);
  }

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 62> bytes_;
  std::size_t size_ = 0;
};

[[nodiscard]] std::optional<Receipt> parse_receipt(std::string_view bytes);

}  // namespace weir::core
