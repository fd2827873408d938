add_library(weir_storage INTERFACE)
target_include_directories(weir_storage INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_storage INTERFACE tl::expected)

add_subdirectory(rocksdb)
