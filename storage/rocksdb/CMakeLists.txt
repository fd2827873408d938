# RocksDB's CMake config would need the development files of every library that it was built with.
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET GLOBAL rocksdb)

add_library(weir_rocksdb
  committer.cpp database.cpp folder.cpp format.cpp open.cpp options.cpp space.cpp)
target_link_libraries(weir_rocksdb
  PUBLIC weir_storage
  PRIVATE PkgConfig::rocksdb fmt::fmt Threads::Threads)
