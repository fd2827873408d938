#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "weir/message.h"
#include "weir/result.h"
#include "weir/transaction.h"

namespace weir::detail {

/// A message about to become a `v1::Message` in a request. It is measured first so that it
/// can be written in one pass, straight into its frame. The message must outlive it.
class Encoding {
 public:
  explicit Encoding(const Message& message);

  /// What `append_to` adds.
  [[nodiscard]] std::size_t size() const;

  /// Whether any frame could carry it. Every other check is the broker's.
  [[nodiscard]] bool fits_a_frame() const;
  [[nodiscard]] Error too_large() const;

  /// Does not move `frame`'s bytes if it has the capacity.
  void append_to(std::string& frame, int field) const;

 private:
  const Message& message_;
  /// As the broker's limits measure it.
  std::size_t content_bytes_;
  std::size_t encoded_bytes_;
};

/// Appends a `v1::Publication`.
void append_publication(std::string& request, int field, std::string_view destination,
                        const Message& message);

struct WriteView {
  std::string_view bucket;
  std::string_view key;
  Write::Action action{};
  std::string_view value;
  PutOptions options;
};

/// Appends a `v1::Write`.
void append_write(std::string& request, int field, const WriteView& write);

/// Whether any frame could carry a transaction of so many acks, messages and writes.
Result<> check_transaction(std::size_t items, std::size_t encoded_bytes);

}  // namespace weir::detail
