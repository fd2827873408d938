find_package(doctest CONFIG REQUIRED)

# Tests wait on processes and sockets, so optimising them would only slow the build.
add_compile_options(-O0)

add_library(weir_test_main support/main.cpp)
target_include_directories(weir_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_test_main PUBLIC doctest::doctest PRIVATE absl::synchronization)

# weir_test(NAME SOURCES ... LIBRARIES ...) builds bin/weir-NAME-tests and gives it to CTest.
function(weir_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(weir-${name}-tests ${test_SOURCES})
  target_link_libraries(weir-${name}-tests PRIVATE weir_test_main ${test_LIBRARIES})
  weir_unity(weir-${name}-tests)
  add_test(NAME ${name} COMMAND weir-${name}-tests)
endfunction()

foreach(folder support proto storage core runtime simulation crash client cli end_to_end bench
    embedded examples folder fuzz overload)
  add_subdirectory(${folder})
endforeach()
