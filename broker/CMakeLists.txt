add_subdirectory(core)
add_subdirectory(audit)
add_subdirectory(runtime)
add_subdirectory(grpc)
add_subdirectory(embedded)

add_executable(weir backup.cpp check.cpp main.cpp serve.cpp)
weir_unity(weir)
target_link_libraries(weir
  PRIVATE weir_audit weir_cli weir_client weir_grpc weir_rocksdb spdlog::spdlog weir_allocator)
