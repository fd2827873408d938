add_library(weir_test_power_cut disk_model.cpp power_cut.cpp)
target_link_libraries(weir_test_power_cut PUBLIC weir_test_support PRIVATE PkgConfig::rocksdb)

add_library(weir_test_store_calls calls.cpp)
target_link_libraries(weir_test_store_calls PUBLIC weir_storage weir_test_support doctest::doctest)

# An object library, because nothing refers to a test case and an archive's would be left out.
add_library(weir_test_store_contract OBJECT contract_test.cpp)
target_link_libraries(weir_test_store_contract PUBLIC weir_test_store_calls)

weir_test(storage
  SOURCES
    rocksdb/contract.cpp rocksdb/damage_test.cpp rocksdb/folder_test.cpp
    rocksdb/power_cut_test.cpp rocksdb/space_test.cpp rocksdb/sync_test.cpp
  LIBRARIES weir_rocksdb weir_test_power_cut weir_test_store_contract PkgConfig::rocksdb)
