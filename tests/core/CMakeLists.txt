weir_test(core
  SOURCES definition_test.cpp lease_test.cpp paging_test.cpp publish_test.cpp retry_test.cpp rig.cpp
          topic_test.cpp
  LIBRARIES weir_core)
set_target_properties(weir-core-tests PROPERTIES UNITY_BUILD ${WEIR_UNITY})
