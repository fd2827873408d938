weir_test(embedded
  SOURCES embedded_test.cpp
  LIBRARIES weir::embedded weir_test_support gRPC::grpc++ spdlog::spdlog)
add_dependencies(weir-embedded-tests weir)
