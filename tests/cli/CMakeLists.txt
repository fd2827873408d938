weir_test(cli
  SOURCES admin_test.cpp batch_test.cpp breaker_test.cpp bucket_test.cpp exec_test.cpp
          features_test.cpp jobs_test.cpp long_jobs_test.cpp pub_test.cpp request_test.cpp
          schedule_test.cpp shell.cpp sub_test.cpp usage_test.cpp
  LIBRARIES weir_test_support weir::client)
target_compile_definitions(weir-cli-tests PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
add_dependencies(weir-cli-tests weir)
