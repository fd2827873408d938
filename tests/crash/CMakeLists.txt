add_library(weir_test_history board.cpp checker.cpp history.cpp workload.cpp)
target_link_libraries(weir_test_history PUBLIC weir_client weir_test_support)
# A long run checks millions of operations.
target_compile_options(weir_test_history PRIVATE -O1)
weir_unity(weir_test_history)

add_executable(weir-crash-client client_main.cpp)
target_link_libraries(weir-crash-client PRIVATE weir_test_history)

add_executable(weir-crash-broker broker_main.cpp)
target_link_libraries(weir-crash-broker
  PRIVATE weir_client weir_grpc weir_rocksdb weir_test_power_cut spdlog::spdlog)

weir_test(crash
  SOURCES checker_test.cpp faults_test.cpp late_request_test.cpp nemesis.cpp stage.cpp
  LIBRARIES weir_test_history)
add_dependencies(weir-crash-tests weir weir-crash-broker weir-crash-client)
