# RocksDB's CMake config would need the development files of every library that it was built with.
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET GLOBAL rocksdb)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

add_library(weir_rocksdb
  blame.cpp catalogue.cpp checksum.cpp committer.cpp database.cpp folder.cpp format.cpp
  log_frame.cpp log_marks.cpp log_reader.cpp log_recycling.cpp log_writer.cpp
  memtable.cpp offline.cpp open.cpp options.cpp reclaimer.cpp reserve.cpp snapshot.cpp space.cpp
  salvage/blob_file.cpp salvage/log_file.cpp salvage/remains.cpp salvage/table_file.cpp)
target_link_libraries(weir_rocksdb
  PUBLIC weir_storage
  PRIVATE PkgConfig::rocksdb PkgConfig::isal PkgConfig::xxhash absl::btree absl::cleanup
          absl::strings fmt::fmt Threads::Threads)
target_include_directories(weir_rocksdb SYSTEM PRIVATE ${WEIR_PROTOZERO_DIR})
weir_unity(weir_rocksdb)
