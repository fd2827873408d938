add_subdirectory(core)
target_sources(weir_core PRIVATE core/soundness.cpp)
add_subdirectory(runtime)
add_subdirectory(grpc)

add_executable(weir main.cpp serve.cpp)
target_link_libraries(weir
  PRIVATE weir_cli weir_client weir_grpc weir_rocksdb spdlog::spdlog weir_allocator)
