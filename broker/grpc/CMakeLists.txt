add_library(weir_grpc
  backups.cpp call.cpp codecs.cpp directory_calls.cpp health.cpp listener.cpp multiplex_call.cpp
  outflow.cpp requests.cpp responses.cpp server.cpp stream_call.cpp unary_call.cpp)
target_link_libraries(weir_grpc PUBLIC weir_runtime PRIVATE weir_services gRPC::grpc++_reflection spdlog::spdlog)
weir_unity(weir_grpc)
