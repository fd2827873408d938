set(WEIR_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated CACHE INTERNAL "")
file(MAKE_DIRECTORY ${WEIR_GENERATED_DIR})
add_custom_target(weir_generated)

# weir_generate(TARGET cpp|grpc ROOT FILE...) adds to TARGET the code for each ROOT/FILE.proto.
function(weir_generate target kind root)
  if(kind STREQUAL grpc)
    set(suffix grpc.pb)
    set(plugin --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  else()
    set(suffix pb)
  endif()
  foreach(file IN LISTS ARGN)
    set(stem ${WEIR_GENERATED_DIR}/${file}.${suffix})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${plugin} --${kind}_out=${WEIR_GENERATED_DIR}
              -I ${PROJECT_SOURCE_DIR}/proto -I ${root} ${root}/${file}.proto
      DEPENDS ${root}/${file}.proto
      VERBATIM)
    list(APPEND outputs ${stem}.cc ${stem}.h)
  endforeach()
  string(MD5 step "${outputs}")
  add_custom_target(weir_generate_${step} DEPENDS ${outputs})
  add_dependencies(weir_generated weir_generate_${step})
  add_dependencies(${target} weir_generate_${step})
  target_sources(${target} PRIVATE ${outputs})
endfunction()

# Where Debian's grpc-proto package keeps the standard health service.
find_path(WEIR_GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
find_path(WEIR_PROTOZERO_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(WEIR_UTFCPP_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# The API's messages and their codecs. No gRPC, so that the core may use them.
add_library(weir_proto wire/error.cpp wire/frame.cpp wire/message.cpp wire/text.cpp)
weir_generate(weir_proto cpp ${CMAKE_CURRENT_SOURCE_DIR}
  weir/v1/admin weir/v1/backup weir/v1/breaker weir/v1/broker weir/v1/bucket weir/v1/error
  weir/v1/job weir/v1/message weir/v1/namespaces weir/v1/producer weir/v1/schedule weir/v1/stats)
weir_generate(weir_proto cpp ${WEIR_GRPC_PROTO_DIR} grpc/health/v1/health)
target_include_directories(weir_proto PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(weir_proto SYSTEM
  PUBLIC ${WEIR_GENERATED_DIR} ${WEIR_PROTOZERO_DIR}
  PRIVATE ${WEIR_UTFCPP_DIR})
target_link_libraries(weir_proto PUBLIC protobuf::libprotobuf absl::strings fmt::fmt tl::expected)

add_library(weir_transport wire/transport.cpp)
target_link_libraries(weir_transport PUBLIC weir_proto gRPC::grpc++)

# Stock stubs and services. The SDK sends raw frames and needs none.
add_library(weir_services)
weir_generate(weir_services grpc ${CMAKE_CURRENT_SOURCE_DIR}
  weir/v1/admin weir/v1/backup weir/v1/broker weir/v1/bucket weir/v1/namespaces weir/v1/schedule)
weir_generate(weir_services grpc ${WEIR_GRPC_PROTO_DIR} grpc/health/v1/health)
target_link_libraries(weir_services PUBLIC weir_transport)
