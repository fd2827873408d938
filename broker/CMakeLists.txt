add_subdirectory(core)
add_subdirectory(runtime)
add_subdirectory(grpc)

add_executable(weir main.cpp serve.cpp)
target_link_libraries(weir
  PRIVATE weir_cli weir_client weir_grpc weir_rocksdb spdlog::spdlog PkgConfig::jemalloc)
