weir_test(client
  SOURCES
    admin_test.cpp
    admission_test.cpp
    batch_test.cpp
    breaker_test.cpp
    bucket_test.cpp
    event_loop_test.cpp
    faults_test.cpp
    fixture.cpp
    intake_test.cpp
    jobs_test.cpp
    long_jobs_test.cpp
    namespaces_test.cpp
    order_test.cpp
    pipeline_test.cpp
    publish_test.cpp
    request_test.cpp
    scale_test.cpp
    schedule_test.cpp
    subscribe_test.cpp
    timing_test.cpp
    transactions_test.cpp
  LIBRARIES weir::client weir_proto weir_test_support)
add_dependencies(weir-client-tests weir)
