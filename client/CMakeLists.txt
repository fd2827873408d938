add_library(weir_client
  src/admin.cpp
  src/bucket.cpp
  src/cached_reader.cpp
  src/call.cpp
  src/client.cpp
  src/definitions.cpp
  src/encoding.cpp
  src/errors.cpp
  src/holdings.cpp
  src/inbox.cpp
  src/intake.cpp
  src/jobs.cpp
  src/link.cpp
  src/message.cpp
  src/outbox.cpp
  src/outboxes.cpp
  src/outcome.cpp
  src/pace.cpp
  src/parcel.cpp
  src/pending_writes.cpp
  src/pipeline.cpp
  src/producer.cpp
  src/publisher.cpp
  src/request.cpp
  src/response.cpp
  src/schedule.cpp
  src/settlements.cpp
  src/stats.cpp
  src/subscription.cpp
  src/switchboard.cpp
  src/transact.cpp
  src/transactions.cpp
  src/transport.cpp
  src/turnstile.cpp
  src/verdict.cpp
  src/watch.cpp
  src/watcher.cpp
  src/workers.cpp)
add_library(weir::client ALIAS weir_client)
target_compile_features(weir_client PUBLIC cxx_std_20)
target_include_directories(weir_client PUBLIC include)
target_link_libraries(weir_client
  PUBLIC tl::expected
  PRIVATE weir_transport absl::synchronization absl::time Threads::Threads)
weir_unity(weir_client)

add_subdirectory(cli)
