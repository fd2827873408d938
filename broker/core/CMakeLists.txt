find_package(OpenSSL 3 REQUIRED)

add_library(weir_core
  admin.cpp admission.cpp agenda.cpp arrivals.cpp asking.cpp backlog.cpp batch_serving.cpp
  batcher.cpp breaker.cpp breakers.cpp bucket.cpp bucket_chores.cpp buckets.cpp catalog.cpp
  checks.cpp chunk.cpp chunks.cpp commands.cpp condition.cpp consumer.cpp consumers.cpp
  consuming.cpp core.cpp cron.cpp demand.cpp entries.cpp errand.cpp errands.cpp expiries.cpp
  filter.cpp gathering.cpp groups.cpp intake.cpp job_records.cpp journal.cpp keys.cpp lane.cpp
  lineup.cpp originals.cpp parking.cpp patterns.cpp peek.cpp postponed.cpp producers.cpp queue.cpp
  receipt.cpp records.cpp redrive.cpp reference.cpp repacker.cpp replies.cpp scan.cpp schedules.cpp
  settings.cpp shares.cpp soundness.cpp stats.cpp topic.cpp transactions.cpp watches.cpp)
weir_generate(weir_core cpp ${PROJECT_SOURCE_DIR} broker/core/stored)
target_link_libraries(weir_core
  PUBLIC weir_proto weir_storage absl::btree absl::flat_hash_map absl::node_hash_map absl::time
  PRIVATE OpenSSL::Crypto PkgConfig::xxhash)
weir_unity(weir_core)
