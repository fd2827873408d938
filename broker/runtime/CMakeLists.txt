add_library(weir_runtime directory.cpp loop.cpp loop_thread.cpp namespace.cpp share.cpp)
target_link_libraries(weir_runtime
  PUBLIC weir_core weir_storage
  PRIVATE spdlog::spdlog Threads::Threads)
set_target_properties(weir_runtime PROPERTIES UNITY_BUILD ${WEIR_UNITY} UNITY_BUILD_BATCH_SIZE 0)
