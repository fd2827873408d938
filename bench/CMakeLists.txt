find_package(nlohmann_json CONFIG REQUIRED)

# Everything that knows no particular broker.
add_library(weir_bench_harness
  body.cpp checker.cpp contest.cpp json.cpp key_user.cpp machine.cpp markdown.cpp metric.cpp
  results.cpp scratch.cpp server.cpp statistics.cpp turn.cpp watchdog.cpp)
target_include_directories(weir_bench_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_bench_harness
  PUBLIC fmt::fmt Threads::Threads PRIVATE nlohmann_json::nlohmann_json)
weir_unity(weir_bench_harness)

add_executable(weir-bench main.cpp workload.cpp drivers/driver.cpp drivers/weir.cpp)
target_compile_definitions(weir-bench PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir-bench PRIVATE weir_bench_harness weir_client CLI11::CLI11 weir_allocator)

if(WEIR_BENCH_PEERS)
  pkg_check_modules(peers REQUIRED IMPORTED_TARGET hiredis libnats librabbitmq)
  target_sources(weir-bench PRIVATE
    drivers/nats.cpp drivers/rabbitmq.cpp drivers/reader.cpp drivers/valkey.cpp)
  set_source_files_properties(drivers/driver.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_BENCH_PEERS)
  target_link_libraries(weir-bench PRIVATE PkgConfig::peers)
endif()
