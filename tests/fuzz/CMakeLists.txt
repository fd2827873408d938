add_library(weir_fuzz_targets
  commands.cpp composer.cpp cron.cpp files.cpp records.cpp routing.cpp script.cpp session.cpp
  targets.cpp values.cpp wire.cpp ../simulation/memory_store.cpp)
target_link_libraries(weir_fuzz_targets
  PUBLIC weir_audit weir_grpc PRIVATE weir_cli weir_client weir_rocksdb spdlog::spdlog
  PkgConfig::xxhash)
weir_unity(weir_fuzz_targets)

weir_test(fuzz SOURCES damage_test.cpp seeds_test.cpp LIBRARIES weir_fuzz_targets)

# An object library, so that it is compiled and linted where there is no libFuzzer to link.
add_library(weir_fuzz_main OBJECT main.cpp)
target_link_libraries(weir_fuzz_main PUBLIC weir_fuzz_targets)

if(WEIR_FUZZERS)
  add_executable(weir-fuzz)
  target_link_libraries(weir-fuzz PRIVATE weir_fuzz_main -fsanitize=fuzzer)
  foreach(library weir_proto weir_core weir_audit weir_rocksdb weir_grpc weir_client weir_cli)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  # The fuzzers spend their time in these. Optimising the rest would only slow the build.
  foreach(library weir_proto weir_core weir_fuzz_targets)
    target_compile_options(${library} PRIVATE -O1)
  endforeach()
endif()
