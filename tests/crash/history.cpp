#include "tests/crash/history.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace weir::crash {
namespace {

/// Tells an operation from those of its process that were invoked in the same nanosecond.
using Label = std::pair<Instant, Key>;

Label label_of(const Operation& operation) {
  return {operation.invoked, operation.settle ? operation.settle->key : operation.puts.at(0).key};
}

template <typename Enum>
Enum read_enum(std::istream& line) {
  int number = 0;
  line >> number;
  return static_cast<Enum>(number);
}

Operation read_invocation(std::istream& line) {
  Operation operation;
  line >> operation.invoked >> operation.space >> operation.stream;
  for (std::string word; line >> word;) {
    if (word == "put") {
      Put& put = operation.puts.emplace_back();
      line >> put.key >> put.fans_out >> put.group >> put.dedup;
    } else {
      Settle& settle = operation.settle.emplace(Settle{read_enum<Queue>(line)});
      settle.action = read_enum<Action>(line);
      line >> settle.key >> settle.attempt >> settle.subscribed;
    }
  }
  return operation;
}

void read_ending(std::istream& line, Operation& operation) {
  operation.fate = read_enum<Fate>(line);
  line >> operation.ended;
  for (Put& put : operation.puts) {
    line >> put.id >> put.duplicate;
  }
}

Sighting read_sighting(std::istream& line) {
  Sighting seen{.queue = read_enum<Queue>(line)};
  line >> seen.time >> seen.subscribed >> seen.space >> seen.key >> seen.intact >> seen.rejected >>
      seen.unearned >> seen.id;
  return seen;
}

void read_part(const std::filesystem::path& path, History& history) {
  std::multimap<Label, std::size_t> open;
  std::ifstream file(path);
  std::istringstream line;
  // A kill can leave the last line without its end.
  for (std::string text, word; std::getline(file, text) && !file.eof();) {
    line.clear();
    line.str(text);
    line >> word;
    if (word == "invoke") {
      history.operations.push_back(read_invocation(line));
      open.emplace(label_of(history.operations.back()), history.operations.size() - 1);
    } else if (word == "see") {
      history.sightings.push_back(read_sighting(line));
    } else {
      Label label;
      line >> label.first >> label.second;
      const auto invocation = open.extract(label);
      if (!invocation) {
        throw std::runtime_error(fmt::format("{}: `{}` ends nothing", path.string(), text));
      }
      read_ending(line, history.operations[invocation.mapped()]);
    }
  }
}

}  // namespace

Recorder::Recorder(const std::filesystem::path& file)
    : descriptor_(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0644)) {}

Recorder::~Recorder() {
  ::close(descriptor_);
}

void Recorder::invoke(Operation& operation) const {
  operation.invoked = now();
  auto line = fmt::format("invoke {} {} {}", operation.invoked, operation.space, operation.stream);
  if (const auto& settle = operation.settle) {
    line += fmt::format(" settle {} {} {} {} {}", static_cast<int>(settle->queue),
                        static_cast<int>(settle->action), settle->key, settle->attempt,
                        settle->subscribed);
  }
  for (const Put& put : operation.puts) {
    line += fmt::format(" put {} {:d} {} {}", put.key, put.fans_out, put.group, put.dedup);
  }
  append(line + '\n');
}

void Recorder::end(Operation& operation) const {
  operation.ended = now();
  const auto [invoked, key] = label_of(operation);
  auto line = fmt::format("end {} {} {} {}", invoked, key, static_cast<int>(operation.fate),
                          operation.ended);
  for (const Put& put : operation.puts) {
    line += put.id.empty() ? "" : fmt::format(" {} {:d}", put.id, put.duplicate);
  }
  append(line + '\n');
}

void Recorder::see(const Sighting& sighting) const {
  append(fmt::format("see {} {} {} {} {} {:d} {:d} {:d} {}\n", static_cast<int>(sighting.queue),
                     sighting.time, sighting.subscribed, sighting.space, sighting.key,
                     sighting.intact, sighting.rejected, sighting.unearned, sighting.id));
}

void Recorder::append(const std::string& line) const {
  if (::write(descriptor_, line.data(), line.size()) != std::ssize(line)) {
    throw std::system_error(errno, std::generic_category(), "cannot record the history");
  }
}

History read_history(const std::filesystem::path& folder) {
  History history;
  for (const auto& part : std::filesystem::directory_iterator(folder)) {
    read_part(part, history);
  }
  return history;
}

}  // namespace weir::crash
