#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

/// JSON objects as whole lines: as they are, or laid out for people.
namespace weir::cli {

using Json = nlohmann::ordered_json;

[[nodiscard]] std::string dump(const Json& value);
/// Text as it is, unless it has control characters, and anything else as JSON.
[[nodiscard]] std::string cell(const Json& value);
[[nodiscard]] std::string json_line(const Json& value);

/// A row for each field, and for each item of a field that is a list. The fields of an inner object
/// are named after it.
[[nodiscard]] std::string render_fields(const Json& object, bool json);

struct Column {
  /// A field's name, or several joined by `/` to reach into an object.
  Column(const char* field) : Column(field, field) {}
  Column(std::string field, std::string title)
      : path(std::move(field)), heading(std::move(title)) {}

  std::string path;
  std::string heading;
};

[[nodiscard]] std::string render_rows(const std::vector<Json>& objects,
                                      const std::vector<Column>& columns, bool json);

}  // namespace weir::cli
