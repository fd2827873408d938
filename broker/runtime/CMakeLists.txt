add_library(weir_runtime directory.cpp loop.cpp loop_thread.cpp namespace.cpp share.cpp)
target_link_libraries(weir_runtime
  PUBLIC weir_core weir_storage
  PRIVATE spdlog::spdlog Threads::Threads)
weir_unity(weir_runtime)
