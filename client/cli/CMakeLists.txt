find_package(nlohmann_json CONFIG REQUIRED)

add_library(weir_cli STATIC
  admin.cpp buckets.cpp cli.cpp connection.cpp ending.cpp exec.cpp flag_sets.cpp flags.cpp input.cpp
  intake.cpp jobs.cpp layout.cpp offspring.cpp output.cpp peek.cpp printer.cpp pub.cpp refusals.cpp
  render.cpp render_buckets.cpp render_schedules.cpp report.cpp request.cpp schedules.cpp
  sending.cpp signals.cpp sub.cpp syntax.cpp values.cpp)
target_include_directories(weir_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_cli PRIVATE
  weir::client weir_proto CLI11::CLI11 nlohmann_json::nlohmann_json absl::cleanup absl::strings
  absl::time fmt::fmt Threads::Threads)
set_source_files_properties(flags.cpp PROPERTIES
  COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
weir_unity(weir_cli)
