#pragma once

#include <span>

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
  [[nodiscard]] Result<Queue*> source_of(const v1::SubscribeStart& start);
  [[nodiscard]] Queue* queue_of(CallerId caller) const;
  /// For a settlement that has publications. Adds their results to `settled`.
  [[nodiscard]] Result<> transact(const Settlement& settlement,
                                  std::span<const Publication> publications, Settled& settled);

  Context& context_;
  Catalog& catalog_;
  Transactions& transactions_;
};

}  // namespace weir::core
