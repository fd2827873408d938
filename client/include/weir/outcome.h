#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/message.h"
#include "weir/transaction.h"

namespace weir {

namespace detail {
/// What a transaction has besides its first ack, as it will be sent.
struct TransactionParts {
  std::string encoded;
  std::size_t messages = 0;
  std::size_t writes = 0;
  std::size_t acks = 0;
  /// The hashes of the keys that it changes.
  std::vector<std::size_t> keys;

  [[nodiscard]] std::size_t items() const { return messages + writes + acks; }
  /// How many of its producer's numbers it takes.
  [[nodiscard]] std::size_t numbers() const {
    return messages + (writes != 0 || messages == 0 ? 1 : 0);
  }
};
}  // namespace detail

/// What a handler decided. Make one with `ack`, `nack`, `reject` or `release`.
///
/// Each `and_` call makes an ack a transaction: the ack and its messages and writes, up to 9,999,
/// take effect together and once, or not at all. The subscription's `on_error` is told if they do
/// not:
/// - While a destination is full, the lease is kept and the transaction waits, with later ones
///   behind it. After the client's `timeout` with none stored, or at `close`, the message is
///   released at no cost.
/// - If the broker refuses for good, as it does when a condition fails, the message is nacked with
///   the error's reason as its type.
/// - "LEASE_LOST" means that another consumer may have the message.
///
/// With any other outcome they do nothing, and under `AckMode::immediate` they end the
/// subscription.
struct [[nodiscard]] Outcome {
  enum class Action : std::uint8_t { ack, nack, reject, release };

  Outcome& and_publish(std::string_view destination, const Message& message) &;
  Outcome and_publish(std::string_view destination, const Message& message) &&;

  /// Publishes to the request's `reply_to`, if it has one, under its `correlation_id`.
  Outcome& and_reply(const Delivery& request, Message reply) &;
  Outcome and_reply(const Delivery& request, Message reply) &&;

  Outcome& and_put(std::string_view bucket, std::string_view key, std::string_view value,
                   const PutOptions& options = {}) &;
  Outcome and_put(std::string_view bucket, std::string_view key, std::string_view value,
                  const PutOptions& options = {}) &&;

  Outcome& and_erase(std::string_view bucket, std::string_view key,
                     std::optional<std::uint64_t> if_revision = {}) &;
  Outcome and_erase(std::string_view bucket, std::string_view key,
                    std::optional<std::uint64_t> if_revision = {}) &&;

  /// Requires the key to have that revision, and leaves it as it is.
  Outcome& and_check(std::string_view bucket, std::string_view key, std::uint64_t revision) &;
  Outcome and_check(std::string_view bucket, std::string_view key, std::uint64_t revision) &&;

  Action action = Action::release;
  Failure error{};
  std::optional<Duration> delay{};
  /// For the SDK's use.
  detail::TransactionParts parts{};
};

/// The work is done.
Outcome ack();
/// The work failed. Spends an attempt. The message returns after `delay` or the queue's backoff.
/// A `delay` below zero counts as none, and one above ten years as ten years.
Outcome nack(std::string error_type = {}, std::string error_text = {},
             std::optional<Duration> delay = {});
/// The work can never succeed. The message is dead-lettered now.
Outcome reject(std::string error_text = {}, std::string error_type = {});
/// The work was not tried. The message regains its place at no cost.
Outcome release();

}  // namespace weir
