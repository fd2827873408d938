#include "client/cli/layout.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "client/cli/output.h"

namespace weir::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string align(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      line += fmt::format("{:{}}  ", row[column], widths[column]);
    }
    append_line(text, line + row.back());
  }
  return text;
}

void add_fields(Table& table, const std::string& prefix, const Json& object) {
  for (const auto& field : object.items()) {
    if (field.value().is_object()) {
      add_fields(table, prefix + field.key() + ".", field.value());
      continue;
    }
    for (const Json& item : field.value()) {
      table.push_back({cell(prefix + field.key()), cell(item)});
    }
  }
}

}  // namespace

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string cell(const Json& value) {
  if (value.is_null()) {
    return "-";
  }
  // Text with a line end in it must not pass for another row.
  const auto* text = value.get_ptr<const std::string*>();
  return text != nullptr && std::ranges::none_of(*text, absl::ascii_iscntrl) ? *text : dump(value);
}

std::string json_line(const Json& value) {
  std::string text;
  append_line(text, dump(value));
  return text;
}

std::string render_fields(const Json& object, bool json) {
  if (json) {
    return json_line(object);
  }
  Table table;
  add_fields(table, "", object);
  return align(table);
}

std::string render_rows(const std::vector<Json>& objects, const std::vector<Column>& columns,
                        bool json) {
  if (json) {
    std::string text;
    for (const Json& object : objects) {
      text += json_line(object);
    }
    return text;
  }
  Table table(objects.size() + 1);
  for (const auto& [path, heading] : columns) {
    table.front().push_back(absl::AsciiStrToUpper(heading));
    const Json::json_pointer field("/" + path);
    for (std::size_t row = 0; row < objects.size(); ++row) {
      table[row + 1].push_back(cell(objects[row].contains(field) ? objects[row][field] : Json()));
    }
  }
  return align(table);
}

}  // namespace weir::cli
