weir_test(folder
  SOURCES backup_test.cpp check_test.cpp contents.cpp damage_test.cpp
  LIBRARIES weir::client weir_test_support)
add_dependencies(weir-folder-tests weir)
