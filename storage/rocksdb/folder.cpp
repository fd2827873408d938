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
constexpr const char* unfinished_name = "UNFINISHED";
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

/// Zero if the marker is damaged.
Result<std::uint32_t> read_marker(const Path& path, rocksdb::Env& env) {
  std::string text;
  return check(rocksdb::ReadFileToString(&env, path / marker_name, &text), path).map([&] {
    std::uint32_t version = 0;
    if (text.starts_with(marker_prefix)) {
      std::from_chars(text.data() + marker_prefix.size(), text.data() + text.size(), version);
    }
    return version;
  });
}

Result<> check_finished(const Path& path) {
  if (std::error_code ignored; exists(path / unfinished_name, ignored)) {
    return fail(Failure::Kind::foreign,
                "{} is a backup or salvage that was cut short; make it again, or delete it",
                path.string());
  }
  return {};
}

Result<> check_not_newer(const Path& path, std::uint32_t version) {
  if (version > format_version) {
    return newer_format(fmt::format("the data folder {}", path.string()), version);
  }
  return {};
}

Result<> check_marker(const Path& path, rocksdb::Env& env) {
  return read_marker(path, env).and_then([&](std::uint32_t version) -> Result<> {
    if (version == 0) {
      return fail(Failure::Kind::damaged, "{} is damaged: it does not name a format",
                  (path / marker_name).string());
    }
    return check_not_newer(path, version);
  });
}

tl::unexpected<Failure> lost(const Path& path, std::string_view file) {
  return fail(Failure::Kind::damaged, "{} is damaged: it has lost {}", path.string(), file);
}

/// RocksDB always leaves a log, yet opens without one as if its commits had never been made.
Result<> check_log(const Path& path, const std::vector<std::string>& names, rocksdb::Env& env) {
  // Without it, a copy that also lacks the end of its log would pass for a whole one.
  if (std::ranges::count(names, marks_name) == 0) {
    return lost(path, marks_name);
  }
  std::uint64_t marked = 0;
  for (const LogMark& mark : read_marks(*env.GetFileSystem(), path)) {
    marked = std::max(marked, mark.number);
  }
  if (const std::uint64_t newest = newest_log(names); newest == 0 || newest < marked) {
    return lost(path, marked <= newest ? "its numbered .log file"
                                       : log_name(marked) + " or a later .log file");
  }
  return {};
}

Result<> write_marker(const Path& marker, rocksdb::Env& env) {
  const Path path = marker.parent_path();
  const auto text = fmt::format("{}{}\n", marker_prefix, format_version);
  // Unlike WriteStringToFile, this does not remove the file when it fails.
  std::unique_ptr<rocksdb::WritableFile> file;
  return check(env.NewWritableFile(marker, &file, {}), path)
      .and_then([&] { return check(file->Append(text), path); })
      .and_then([&] { return check(file->Sync(), path); });
}

Result<> create(const Path& path, rocksdb::Env& env) {
  const Path draft = path / draft_marker_name;
  return check(rocksdb::WriteStringToFile(&env, "", draft), path)
      .and_then([&] { return sync_entries(path, env); })
      .and_then([&] { return Database::create(path, env); })
      .and_then([&] { return write_marker(draft, env); })
      .and_then([&] { return check(env.RenameFile(draft, path / marker_name), path); })
      .and_then([&] { return sync_entries(path, env); });
}

Result<std::vector<std::string>> names_in(const Path& path, rocksdb::Env& env) {
  std::vector<std::string> names;
  return check(env.GetChildren(path, &names), path).map([&] {
    // The root of a volume has this from the start.
    std::erase(names, "lost+found");
    return names;
  });
}

Result<Path> absolute_path(const Path& path) {
  std::error_code error;
  Path absolute = std::filesystem::absolute(path, error);
  return error ? unusable(path, "cannot be found", error.value()) : Result<Path>(absolute);
}

Result<std::unique_ptr<Folder>> lock_folder(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    return fail(Failure::Kind::unknown, "the data folder {} cannot be opened: {}", path.string(),
                std::generic_category().message(errno));
  }
  auto folder = std::make_unique<Folder>(path, descriptor);
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) {
      return unusable(path, "cannot be locked", errno);
    }
    return fail(Failure::Kind::unknown,
                "the data folder {} is in use by another broker; stop it or choose another folder",
                path.string());
  }
  return folder;
}

/// Makes and locks the folder, and has `prepare` deal with the names in it.
template <typename Prepare>
Result<std::unique_ptr<Folder>> claim_to_write(const Path& given, rocksdb::Env& env,
                                               const Prepare& prepare) {
  return absolute_path(given)
      .and_then([&](const Path& path) {
        return make_folders(path, env).and_then([&] { return lock_folder(path); });
      })
      .and_then([&](std::unique_ptr<Folder> folder) -> Result<std::unique_ptr<Folder>> {
        if (::faccessat(AT_FDCWD, folder->path().c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
          return unusable(folder->path(), "is not writable", errno);
        }
        return names_in(folder->path(), env)
            .and_then([&](const auto& names) { return prepare(*folder, names); })
            .map([&] { return std::move(folder); });
      });
}

}  // namespace

Result<std::unique_ptr<Folder>> Folder::claim(const Path& path, rocksdb::Env& env) {
  return claim_to_write(path, env, [&](const Folder& folder, const auto& names) {
    const bool unmade = names.empty() || (std::ranges::count(names, draft_marker_name) > 0 &&
                                          std::ranges::count(names, marker_name) == 0);
    return unmade ? create(folder.path(), env) : folder.recognise(env);
  });
}

Result<std::unique_ptr<Folder>> Folder::claim_for_copy(const Path& path, rocksdb::Env& env) {
  return claim_to_write(path, env, [&](const Folder& folder, const auto& names) -> Result<> {
    const Path& made = folder.path();
    if (!names.empty() && std::ranges::count(names, unfinished_name) == 0) {
      return fail(Failure::Kind::unknown, "{} already holds {}; choose an empty or new folder",
                  made.string(), std::ranges::min(names));
    }
    return check(rocksdb::WriteStringToFile(&env, "", made / unfinished_name), made)
        .and_then([&] { return sync_entries(made, env); })
        .map([&] { Database::destroy(made); });
  });
}

Result<> Folder::finish_copy(rocksdb::Env& env) const {
  return write_marker(path_ / marker_name, env)
      .and_then([&] { return sync_entries(path_, env); })
      .and_then([&] { return check(env.DeleteFile(path_ / unfinished_name), path_); })
      .and_then([&] { return sync_entries(path_, env); });
}

void Folder::abandon_copy(rocksdb::Env& env) const {
  Database::destroy(path_);
  for (const char* name : {marker_name, unfinished_name}) {
    env.DeleteFile(path_ / name).PermitUncheckedError();
  }
}

Result<std::unique_ptr<Folder>> Folder::claim_to_read(const Path& path) {
  return absolute_path(path).and_then(lock_folder).and_then([](std::unique_ptr<Folder> folder) {
    const std::uint32_t version = read_marker(folder->path(), *rocksdb::Env::Default()).value_or(0);
    return check_finished(folder->path())
        .and_then([&] { return check_not_newer(folder->path(), version); })
        .map([&] { return std::move(folder); });
  });
}

Result<> Folder::recognise(rocksdb::Env& env) const {
  return check_finished(path_)
      .and_then([&] { return names_in(path_, env); })
      .and_then([&](const std::vector<std::string>& names) -> Result<> {
        if (std::ranges::count(names, marker_name) != 0) {
          return check_marker(path_, env).and_then([&] { return check_log(path_, names, env); });
        }
        if (!read_marks(*env.GetFileSystem(), path_).empty()) {
          return lost(path_, marker_name);
        }
        return fail(Failure::Kind::foreign,
                    "{} is not a Weir data folder: it {}; choose another folder", path_.string(),
                    names.empty() ? "is empty"
                                  : fmt::format("holds {} but no file named {}",
                                                std::ranges::min(names), marker_name));
      });
}

Folder::Folder(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

Folder::~Folder() {
  // A child that was forked meanwhile shares the lock, so closing alone might not release it.
  ::flock(descriptor_, LOCK_UN);
  ::close(descriptor_);
}

}  // namespace weir::storage::rocks
