#pragma once

#include <string_view>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/transactions.h"

namespace weir::core {

/// The commands of consumers: checks them, and finds the queues that they are about.
class Consuming {
 public:
  Consuming(Context& context, Catalog& catalog, Transactions& transactions)
      : context_(context), catalog_(catalog), transactions_(transactions) {}

  [[nodiscard]] Result<v1::Subscribed> subscribe(CallerId caller, const Subscribe& command);
  /// If it succeeds, its queue answers it.
  [[nodiscard]] Result<> receive(CallerId caller, const v1::ReceiveRequest& request);
  [[nodiscard]] Result<Settled> settle(CallerId caller, const Settle& command);
  void leave(CallerId caller, const Leave& command);

 private:
  [[nodiscard]] Result<Queue*> source_of(const v1::SubscribeStart& start, const Terms& terms);
  [[nodiscard]] Queue* queue_of(CallerId caller) const;
  /// For a settlement that is a transaction. Takes its parts off the front of `rest`, and adds its
  /// results to `settled`.
  [[nodiscard]] Result<> transact(const Settlement& settlement, Transactions::Parts& rest,
                                  Settled& settled);

  Context& context_;
  Catalog& catalog_;
  Transactions& transactions_;
  /// Of the current transaction. A member, so that its memory is reused.
  std::vector<std::string_view> acks_;
};

}  // namespace weir::core
