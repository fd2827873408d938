add_library(weir_runtime namespace.cpp)
target_link_libraries(weir_runtime PUBLIC weir_core weir_storage PRIVATE spdlog::spdlog)
