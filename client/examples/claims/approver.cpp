// Decides each verified claim, until SIGINT or SIGTERM. After a crash a claim may be handled again,
// but only one decision on it is ever stored.

#include "claims.h"

namespace {

weir::Outcome decide(const weir::Delivery& claim) {
  constexpr unsigned largest_amount = 900;
  const bool approved = program::number(claim.header("amount").value_or("")) <= largest_amount;
  return weir::ack().and_publish(
      claims::decided,
      {.body = fmt::format("{} {}", claim.body(), approved ? "approved" : "declined")});
}

}  // namespace

int main() {
  return program::work(claims::connect, claims::verified, {.name = "approver"}, decide);
}
