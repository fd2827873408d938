weir_test(crash
  SOURCES power_cut_test.cpp
  LIBRARIES weir_client weir_grpc weir_rocksdb weir_test_power_cut weir_test_support spdlog::spdlog)
