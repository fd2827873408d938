add_library(weir_audit audit.cpp bucket_audit.cpp tally.cpp)
target_link_libraries(weir_audit PUBLIC weir_core)
weir_unity(weir_audit)
