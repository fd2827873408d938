add_library(weir_embedded embedded.cpp)
add_library(weir::embedded ALIAS weir_embedded)
target_include_directories(weir_embedded PUBLIC include)
target_link_libraries(weir_embedded
  PUBLIC weir_client
  PRIVATE weir_grpc weir_rocksdb spdlog::spdlog Threads::Threads)
