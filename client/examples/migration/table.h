#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "file.h"

struct Row {
  /// From 1.
  std::size_t id = 0;
  std::string_view text;
};

/// A stand-in for a database table with a primary key: a file whose line N, padded with spaces, is
/// the row with the id N. Any thread or process may write.
class Table {
 public:
  static constexpr std::size_t max_bulk_rows = 1000;
  static constexpr std::size_t max_row_bytes = 79;

  explicit Table(const std::filesystem::path& path) : file_(path) {}

  /// Inserts the rows, or replaces those with the same ids. Returns once they are on disk.
  void upsert(std::span<const Row> rows) const {
    if (rows.size() > max_bulk_rows) {
      throw std::length_error("a bulk write may have at most 1,000 rows");
    }
    std::string run;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const Row& row = rows[index];
      run.append(row.text).append(max_row_bytes - row.text.size(), ' ').push_back('\n');
      if (index + 1 == rows.size() || rows[index + 1].id != row.id + 1) {
        file_.write((row.id * (max_row_bytes + 1)) - run.size(), run);
        run.clear();
      }
    }
    file_.sync();
  }

 private:
  program::File file_;
};
