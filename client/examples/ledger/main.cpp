// An idempotent consumer: adds each payment to its account once, however often it is published or
// delivered, and however many of these run. A payment is the text "ID ACCOUNT AMOUNT".
//
//     ledger.payments -> book -> ledger.receipts
//
// The ack, the note that the id is handled, the new balance and the receipt are one transaction.

#include <sstream>

#include "program.h"

namespace {

using program::must;

constexpr const char* payments = "ledger.payments";
constexpr const char* receipts = "ledger.receipts";
constexpr const char* handled = "ledger.handled";
constexpr const char* balances = "ledger.balances";

struct Payment {
  std::string id;
  std::string account;
  unsigned amount = 0;
};

std::optional<Payment> parse(std::string_view text) {
  Payment payment;
  std::string amount;
  std::istringstream words{std::string(text)};
  words >> payment.id >> payment.account >> std::ws;
  std::getline(words, amount);
  payment.amount = program::number(amount);
  return payment.amount != 0 ? std::optional(payment) : std::nullopt;
}

/// Acks the lease, unless it fails. The reads are only a guess, which the conditions make good.
weir::Result<> try_to_book(weir::Client& client, const Payment& payment, weir::Lease& lease) {
  const auto seen = client.bucket(handled).get(payment.id);
  if (!seen) {
    return tl::unexpected(seen.error());
  }
  if (*seen) {
    lease.settle(weir::ack());
    return {};
  }
  const auto account = client.bucket(balances).get(payment.account);
  if (!account) {
    return tl::unexpected(account.error());
  }
  const weir::Entry before = account->value_or(weir::Entry{.value = "0", .revision = weir::absent});
  const std::string balance = std::to_string(std::stoull(before.value) + payment.amount);

  const auto booked = client.transact(
      {&lease, 1},
      {{receipts, {.body = fmt::format("{} {} {}", payment.id, payment.account, balance)}}},
      {{.bucket = handled, .key = payment.id, .if_revision = weir::absent},
       {.bucket = balances,
        .key = payment.account,
        .value = balance,
        .if_revision = before.revision}});
  return booked ? weir::Result<>() : tl::unexpected(booked.error());
}

void book(weir::Client client, weir::Lease lease) {
  const std::optional<Payment> payment = parse(lease.delivery().body());
  if (!payment) {
    lease.settle(weir::reject("a payment must be \"ID ACCOUNT AMOUNT\""));
    return;
  }
  // Losing a race for a busy account is no fault of the payment's. `transact` leaves the lease with
  // us to try again at once, where `ack().and_put(...)` would spend an attempt and back off.
  weir::Result<> booked;
  do {
    booked = try_to_book(client, *payment, lease);
  } while (!booked && booked.error().reason == "CONDITION_FAILED");
  if (!booked) {
    lease.settle(program::retry(booked.error()));
  }
}

}  // namespace

int main() {
  program::Worker worker;
  weir::Client client = program::connect();
  must(client.create_queue(payments));
  must(client.create_queue(receipts));
  must(client.create_bucket(balances));
  // A repeat that comes later than this is booked again.
  must(client.create_bucket(handled, {.ttl = std::chrono::days(30)}));

  worker.subscribe(client, payments,
                   {.concurrency = 4, .ack_mode = weir::AckMode::manual, .name = "ledger"},
                   [client](weir::Lease lease) { book(client, std::move(lease)); });
  return worker.run();
}
