weir_test(end-to-end
  SOURCES grpc_test.cpp namespaces_test.cpp patterns_test.cpp serve_test.cpp
  LIBRARIES weir_services weir_test_support)
weir_generate(weir-end-to-end-tests cpp ${WEIR_GRPC_PROTO_DIR} grpc/reflection/v1alpha/reflection)
weir_generate(weir-end-to-end-tests grpc ${WEIR_GRPC_PROTO_DIR} grpc/reflection/v1alpha/reflection)
add_dependencies(weir-end-to-end-tests weir)

# It mostly waits for space to come back, which other tests can do beside it.
weir_test(disk SOURCES disk_test.cpp LIBRARIES weir::client weir_test_support)
add_dependencies(weir-disk-tests weir)
