add_library(weir_test_support broker.cpp process.cpp relay.cpp scratch.cpp small_disk.cpp)
target_include_directories(weir_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(weir_test_support PRIVATE WEIR_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(weir_test_support PUBLIC fmt::fmt Threads::Threads)
