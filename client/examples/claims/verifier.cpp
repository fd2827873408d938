// Passes on each claim that is well formed, until SIGINT or SIGTERM. The ack and the publish are
// one transaction, so whenever this dies a claim is in one queue or the other, and never in both.

#include "claims.h"

namespace {

weir::Outcome verify(const weir::Delivery& claim) {
  if (program::number(claim.header("amount").value_or("")) == 0) {
    return weir::reject("the claim has no amount");
  }
  return weir::ack().and_publish(claims::verified,
                                 {.body = std::string(claim.body()), .headers = claim.headers()});
}

}  // namespace

int main() {
  return program::work(claims::connect, claims::submitted, {.name = "verifier"}, verify);
}
