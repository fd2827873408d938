#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <set>

#include "tests/folder/contents.h"
#include "tests/support/says.h"

namespace weir::test {

/// A folder that a killed broker left, made once.
struct Original {
  static const Original& get() {
    static const Original original;
    return original;
  }

  Original() {
    Broker broker;
    fill_and_kill(broker);
    files = files_in(broker.data());
    contents = serve_and_read(broker.data()).value();
  }

  std::map<std::string, std::string> files;
  Contents contents;
};

/// A copy of that folder to damage.
struct Damaged {
  Damaged() {
    create_directory(data);
    for (const auto& [name, bytes] : original.files) {
      write_file(data / name, bytes);
    }
  }

  /// The files with `text` in their bytes, whose names end with `suffix`.
  [[nodiscard]] std::vector<std::string> files(std::string_view suffix,
                                               std::string_view text = {}) const {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : original.files) {
      if (name.ends_with(suffix) && bytes.find(text) != std::string::npos) {
        names.push_back(name);
      }
    }
    REQUIRE_FALSE(names.empty());
    return names;
  }

  void flip(const std::string& name, std::size_t offset) const {
    std::string bytes = read_file(data / name);
    bytes.at(offset) = static_cast<char>(bytes.at(offset) ^ (1 << (offset % 8)));
    write_file(data / name, bytes);
  }

  [[nodiscard]] static Finished check(const std::filesystem::path& folder,
                                      std::string_view flags = {}) {
    return run(fmt::format("weir check '{}' {}", folder.string(), flags));
  }

  struct Salvaged {
    std::string report;
    Contents contents;
  };

  /// The copy must be sound, and the folder unchanged.
  [[nodiscard]] Salvaged salvage() const {
    const auto before = files_in(data);
    const Finished salvaged = check(data, "--salvage");
    REQUIRE_MESSAGE(salvaged.status == 0, salvaged.err);
    CHECK((files_in(data) == before));
    const Finished checked = check(copy);
    CHECK_MESSAGE(checked.status == 0, checked.out);
    return {salvaged.out, serve_and_read(copy).value()};
  }

  const Original& original = Original::get();
  Scratch scratch;
  std::filesystem::path data = scratch / "data";
  std::filesystem::path copy = scratch / "data.salvaged";
};

inline std::set<std::string> bodies_of(const Contents& contents) {
  std::set<std::string> bodies;
  for (const auto& [queue, messages] : contents) {
    for (const Kept& message : messages) {
      bodies.insert(message.body);
    }
  }
  return bodies;
}

}  // namespace weir::test
