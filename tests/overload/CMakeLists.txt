# Loaded into `weir serve`, and into the shell that starts it, which has no sanitizer.
add_library(weir_stalling_disk MODULE stalling_disk.cpp)
target_compile_options(weir_stalling_disk PRIVATE -fno-sanitize=all)
target_link_options(weir_stalling_disk PRIVATE -fno-sanitize=all)

weir_test(overload
  SOURCES connections_test.cpp limits_test.cpp load.cpp publishers_test.cpp readers_test.cpp
  LIBRARIES weir_services weir_test_support)
target_compile_definitions(weir-overload-tests
  PRIVATE WEIR_STALLING_DISK="$<TARGET_FILE:weir_stalling_disk>")
add_dependencies(weir-overload-tests weir weir_stalling_disk)
