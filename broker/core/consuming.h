#pragma once

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/context.h"
#include "broker/core/search.h"

namespace weir::core {

/// The commands of consumers: checks them, and finds the queues that they are about.
class Consuming {
 public:
  Consuming(Context& context, Catalog& catalog) : context_(context), catalog_(catalog) {}

  [[nodiscard]] Result<v1::Subscribed> subscribe(CallerId caller, const Subscribe& command);
  /// If it succeeds, its queue answers it.
  [[nodiscard]] Result<> receive(CallerId caller, const v1::ReceiveRequest& request);
  [[nodiscard]] Result<Settled> settle(CallerId caller, const Settle& command);
  /// Dead-letters what a search of the queue has found.
  [[nodiscard]] Result<Response> eject(Queue& queue, const Search::Outcome& found);
  void leave(CallerId caller, const Leave& command);

  /// Completes the moves that the queue has gathered, into its dead-letter queue too.
  void finish_moves(Queue& queue);

 private:
  [[nodiscard]] Result<Queue*> source_of(const v1::SubscribeStart& start);
  [[nodiscard]] Queue* queue_of(CallerId caller) const;
  Consumer& add_consumer(Queue& queue, CallerId caller, Terms terms);

  Context& context_;
  Catalog& catalog_;
};

}  // namespace weir::core
