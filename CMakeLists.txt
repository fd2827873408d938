cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES C CXX)

option(WEIR_TESTS "Build the tests" OFF)
option(WEIR_BENCH_PEERS "Build weir-bench's drivers for other brokers" OFF)
option(WEIR_FUZZERS "Build the libFuzzer programs with the tests; needs Clang" OFF)
option(WEIR_JEMALLOC "Allocate with jemalloc, which a sanitizer cannot see into" ON)
option(WEIR_UNITY "Compile the larger targets as one translation unit each" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# Debian ships no config file for Protobuf, so it is found as a module before gRPC asks for it.
find_package(Protobuf MODULE REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(tl-expected CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(weir_allocator INTERFACE)
if(WEIR_JEMALLOC)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(weir_allocator INTERFACE PkgConfig::jemalloc)
endif()

# One translation unit builds and lints in a fraction of the time, and inlines across the parts.
function(weir_unity)
  set_target_properties(${ARGV} PROPERTIES UNITY_BUILD ${WEIR_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

add_subdirectory(proto)
add_subdirectory(storage)
add_subdirectory(broker)
add_subdirectory(client)
add_subdirectory(bench)

if(PROJECT_IS_TOP_LEVEL OR WEIR_TESTS)
  add_subdirectory(client/examples)
endif()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
