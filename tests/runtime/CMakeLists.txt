weir_test(runtime
  SOURCES clock_test.cpp directory_test.cpp loop_test.cpp share_test.cpp
  LIBRARIES weir_runtime weir_rocksdb weir_test_power_cut weir_test_store_calls spdlog::spdlog)
