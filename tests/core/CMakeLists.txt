weir_test(core
  SOURCES
    breaker_test.cpp
    definition_test.cpp
    lease_test.cpp
    old_receipt_test.cpp
    outage_test.cpp
    paging_test.cpp
    poison_test.cpp
    probe_test.cpp
    publish_test.cpp
    reclaim_test.cpp
    retry_test.cpp
    rig.cpp
    search_test.cpp
    stats_test.cpp
    suspect_test.cpp
    topic_test.cpp
  LIBRARIES weir_core)
set_target_properties(weir-core-tests PROPERTIES UNITY_BUILD ${WEIR_UNITY})
