weir_test(bench
  SOURCES checker_test.cpp key_user_test.cpp program_test.cpp results_test.cpp
  LIBRARIES weir_bench_harness weir_test_support)
