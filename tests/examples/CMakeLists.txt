weir_test(examples
  SOURCES bulk_orders_test.cpp claims_test.cpp demo_test.cpp ledger_test.cpp migration_test.cpp
    saga_test.cpp workers_test.cpp
  LIBRARIES weir::client weir_test_support)
target_compile_definitions(weir-examples-tests
  PRIVATE WEIR_EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/client/examples")
add_dependencies(weir-examples-tests weir weir-examples)
