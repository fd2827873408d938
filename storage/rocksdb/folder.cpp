#include "storage/rocksdb/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "storage/rocksdb/database.h"
#include "storage/rocksdb/failure.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/log_marks.h"

namespace weir::storage::rocks {
namespace {

using Path = std::filesystem::path;

constexpr const char* marker_name = "WEIR";
constexpr const char* draft_marker_name = "WEIR.new";
constexpr std::string_view marker_prefix = "Weir data folder, format ";

tl::unexpected<Failure> unusable(const Path& path, std::string_view problem, int error) {
  return fail(Failure::Kind::unknown,
              "the data folder {} {}: {}; choose a folder that this user can write to",
              path.string(), problem, std::generic_category().message(error));
}

Result<> sync_entries(const Path& path, rocksdb::Env& env) {
  std::unique_ptr<rocksdb::Directory> directory;
  auto status = env.NewDirectory(path, &directory);
  if (status.ok()) {
    status = directory->Fsync();
  }
  return check(status, path);
}

/// Makes the folder and its missing parents, each durably.
Result<> make_folders(const Path& path, rocksdb::Env& env) {
  std::error_code error;
  if (std::filesystem::exists(path, error) || !path.has_relative_path()) {
    return {};
  }
  return make_folders(path.parent_path(), env).and_then([&]() -> Result<> {
    std::filesystem::create_directory(path, error);
    if (error) {
      return unusable(path, "cannot be made", error.value());
    }
    return sync_entries(path.parent_path(), env);
  });
}

Result<> check_marker(const Path& path, rocksdb::Env& env) {
  const Path marker = path / marker_name;
  std::string text;
  if (auto read = check(rocksdb::ReadFileToString(&env, marker, &text), path); !read) {
    return read;
  }
  std::uint32_t version = 0;
  if (text.starts_with(marker_prefix)) {
    std::from_chars(text.data() + marker_prefix.size(), text.data() + text.size(), version);
  }
  if (version == 0) {
    return fail(Failure::Kind::damaged, "{} is damaged: it does not name a format",
                marker.string());
  }
  if (version > format_version) {
    return newer_format(fmt::format("the data folder {}", path.string()), version);
  }
  return {};
}

/// RocksDB always leaves a log, yet opens without one as if its commits had never been made.
Result<> check_log(const Path& path, const std::vector<std::string>& names, rocksdb::Env& env) {
  std::uint64_t newest = 0;
  for (const std::string& name : names) {
    newest = std::max(newest, log_number(name));
  }
  std::uint64_t marked = 0;
  for (const LogMark& mark : read_marks(*env.GetFileSystem(), path)) {
    marked = std::max(marked, mark.number);
  }
  if (newest == 0 || newest < marked) {
    return fail(Failure::Kind::damaged,
                "{} has lost {}, which holds the latest messages; put it back", path.string(),
                marked == 0 ? "its numbered .log file" : fmt::format("{:06}.log", marked));
  }
  return {};
}

Result<> create(const Path& path, rocksdb::Env& env) {
  const Path draft = path / draft_marker_name;
  const auto text = fmt::format("{}{}\n", marker_prefix, format_version);
  return check(rocksdb::WriteStringToFile(&env, "", draft), path)
      .and_then([&] { return sync_entries(path, env); })
      .and_then([&] { return Database::create(path, env); })
      .and_then([&] {
        // Unlike WriteStringToFile, this does not remove the file when it fails.
        std::unique_ptr<rocksdb::WritableFile> file;
        return check(env.NewWritableFile(draft, &file, {}), path)
            .and_then([&] { return check(file->Append(text), path); })
            .and_then([&] { return check(file->Sync(), path); });
      })
      .and_then([&] { return check(env.RenameFile(draft, path / marker_name), path); })
      .and_then([&] { return sync_entries(path, env); });
}

Result<> recognise_or_create(const Path& path, rocksdb::Env& env) {
  std::vector<std::string> names;
  if (auto listed = check(env.GetChildren(path, &names), path); !listed) {
    return listed;
  }
  // The root of a volume has this from the start.
  std::erase(names, "lost+found");
  if (std::ranges::count(names, marker_name) > 0) {
    return check_marker(path, env).and_then([&] { return check_log(path, names, env); });
  }
  if (names.empty() || std::ranges::count(names, draft_marker_name) > 0) {
    return create(path, env);
  }
  return fail(Failure::Kind::damaged,
              "{} is not a Weir data folder: it holds {} but no file named {}; choose an empty or "
              "new folder",
              path.string(), std::ranges::min(names), marker_name);
}

}  // namespace

Result<std::unique_ptr<Folder>> Folder::claim(const Path& path, rocksdb::Env& env) {
  std::error_code error;
  const Path absolute = std::filesystem::absolute(path, error);
  if (error) {
    return unusable(path, "cannot be found", error.value());
  }
  if (auto made = make_folders(absolute, env); !made) {
    return tl::unexpected(made.error());
  }
  const int descriptor = ::open(absolute.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    return unusable(absolute, "cannot be opened", errno);
  }
  auto folder = std::make_unique<Folder>(absolute, descriptor);
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) {
      return unusable(absolute, "cannot be locked", errno);
    }
    return fail(Failure::Kind::unknown,
                "the data folder {} is in use by another broker; stop it or choose another folder",
                absolute.string());
  }
  if (::faccessat(descriptor, ".", W_OK | X_OK, AT_EACCESS) != 0) {
    return unusable(absolute, "is not writable", errno);
  }
  return recognise_or_create(absolute, env).map([&] { return std::move(folder); });
}

Folder::Folder(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

Folder::~Folder() {
  // A child that was forked meanwhile shares the lock, so closing alone might not release it.
  ::flock(descriptor_, LOCK_UN);
  ::close(descriptor_);
}

}  // namespace weir::storage::rocks
