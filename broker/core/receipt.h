#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/types.h"

namespace weir::core {

/// Names one delivery of one message, so that settling it needs no table of leases.
struct Receipt {
  /// Of the core that delivered it.
  std::uint64_t epoch = 0;
  QueueId queue{};
  Place reference;
  /// The reference's. A restored backup can put another message in the same place.
  MessageId first_id;
  CallerId holder{};
  /// Tells this delivery from other deliveries of the same message. Never zero.
  std::uint64_t turn = 0;
  /// Of the message among its reference's entries. A later core finds it by its slot instead.
  std::uint16_t index = 0;
  std::uint16_t slot = 0;

  /// The turn by which a core knows the delivery. One from an earlier core is above all its own.
  [[nodiscard]] std::uint64_t turn_in(std::uint64_t core_epoch) const {
    constexpr std::uint64_t odd = 0x9e37'79b9'7f4a'7c15;
    return epoch == core_epoch ? turn : turn_limit | ((epoch * odd + turn) % (turn_limit - 1));
  }

  static constexpr std::uint64_t turn_limit = std::uint64_t{1} << 63;
};

/// A receipt's fields as varints, but for the index and slot, which are the last four bytes.
class EncodedReceipt {
 public:
  explicit EncodedReceipt(const Receipt& receipt);

  /// Makes the receipt that ends at `end` name the entry that `receipt` does, far faster than
  /// encoding it anew.
  static void set_entry(char* end, const Receipt& receipt) {
    end[-4] = static_cast<char>(receipt.index >> 8);
    end[-3] = static_cast<char>(receipt.index);
    end[-2] = static_cast<char>(receipt.slot >> 8);
    end[-1] = static_cast<char>(receipt.slot);
  }

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 84> bytes_;
  std::size_t size_ = 0;
};

[[nodiscard]] std::optional<Receipt> parse_receipt(std::string_view bytes);
/// What every receipt of that epoch, and no other, starts with.
[[nodiscard]] std::string receipt_prefix(std::uint64_t epoch);

}  // namespace weir::core
