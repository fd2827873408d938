weir_test(simulation
  SOURCES
    asker.cpp audit.cpp bucket.cpp bucket_user.cpp circuit.cpp describe.cpp janitor.cpp ledger.cpp memory_store.cpp mix.cpp
    model_batches.cpp model_buckets.cpp model_circuits.cpp model_consumers.cpp model_definitions.cpp model_deliveries.cpp
    model_intake.cpp model_jobs.cpp model_messages.cpp model_moves.cpp model_demand.cpp model_schedules.cpp observer.cpp operator.cpp
    publisher.cpp records.cpp referee.cpp referee_buckets.cpp referee_requests.cpp requests.cpp referee_transactions.cpp routing.cpp run.cpp scheduler.cpp selection.cpp
    simulation_test.cpp stage.cpp state.cpp transactor.cpp views.cpp watcher.cpp worker.cpp world.cpp
  LIBRARIES weir_audit weir_runtime absl::strings spdlog::spdlog)
# Unlike the other tests it never waits, so speed buys seeds.
target_compile_options(weir-simulation-tests PRIVATE -O1)
