weir_test(proto SOURCES wire_test.cpp LIBRARIES weir_proto)
