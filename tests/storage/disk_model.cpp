#include "tests/storage/disk_model.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <utility>

#include "tests/support/scratch.h"

namespace weir::test {
namespace {

constexpr std::size_t sector_bytes = 512;

void overwrite(std::string& content, std::uint64_t offset, std::string_view bytes) {
  content.resize(std::max<std::size_t>(content.size(), offset + bytes.size()));
  content.replace(offset, bytes.size(), bytes);
}

void overlay(DiskModel::Names& names, const DiskModel::Names& change) {
  for (const auto& [path, file] : change) {
    names[path] = file;
  }
}

DiskWork work_on(const std::string& path) {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  // RocksDB flushes in its pool of high priority, and compacts in the other.
  const std::string_view thread = name.data();
  if (thread.starts_with("rocksdb:")) {
    return thread.starts_with("rocksdb:high") ? DiskWork::flush : DiskWork::compaction;
  }
  return path.ends_with("/SPARE") ? DiskWork::log_reuse : DiskWork::foreground;
}

}  // namespace

void DiskModel::File::write(std::uint64_t offset, std::string bytes) {
  load(offset + bytes.size());
  unsynced.push_back({offset, std::move(bytes)});
}

void DiskModel::File::load(std::size_t end) {
  constexpr std::size_t read_ahead_bytes = 256 << 10;
  const std::size_t start = durable.size();
  if (start < std::min(end, first_size)) {
    durable.resize(std::min(end + read_ahead_bytes, first_size));
    std::ifstream(path, std::ios::binary)
        .seekg(static_cast<std::streamoff>(start))
        .read(&durable[start], static_cast<std::streamsize>(durable.size() - start));
  }
}

bool DiskModel::spend_operation(const std::string& path) {
  if (!faults.operations_left) {
    return true;
  }
  const DiskWork work = work_on(path);
  if (faults.counted_work.value_or(work) != work || (*faults.operations_left)-- > 0) {
    return true;
  }
  if (halt) {
    restore();
    halt(work);
  }
  faults.cut = true;
  faults.operations_left = 0;
  faults.counted_work.reset();
  return false;
}

std::shared_ptr<DiskModel::File> DiskModel::find(const std::string& path) {
  if (!names_.contains(path)) {
    std::error_code absent;
    const std::size_t size = std::filesystem::file_size(path, absent);
    names_[path] = durable_names_[path] =
        absent ? nullptr : std::make_shared<File>(File{path, size});
  }
  return names_[path];
}

void DiskModel::preserve(const std::string& path) {
  if (const auto file = find(path)) {
    file->load(file->first_size);
  }
}

void DiskModel::rename(const Names& names) {
  for (const auto& [path, file] : names) {
    if (const auto& former = names_[path]; former && former->path == path) {
      former->path.clear();
    }
    if (file) {
      file->path = path;
    }
  }
  overlay(names_, names);
  unsynced_names_.push_back(names);
}

bool DiskModel::sync(File& file) {
  if (std::exchange(faults.fail_next_sync, false)) {
    ++failures;
    tear(file);
    return false;
  }
  if (!faults.ignore_syncs) {
    for (const auto& [offset, bytes] : std::exchange(file.unsynced, {})) {
      overwrite(file.durable, offset, bytes);
    }
  }
  return true;
}

void DiskModel::sync_folder(const std::string& folder) {
  if (faults.ignore_syncs) {
    return;
  }
  for (auto& change : std::exchange(unsynced_names_, {})) {
    const auto parent = std::filesystem::path(change.begin()->first).parent_path();
    if (std::filesystem::equivalent(parent, folder)) {
      overlay(durable_names_, change);
    } else {
      unsynced_names_.push_back(std::move(change));
    }
  }
}

void DiskModel::tear(File& file) {
  const auto writes = std::exchange(file.unsynced, {});
  // The likeliest fate of recent writes is that the kernel had started on none of them.
  if (faults.keep_only_synced || up_to(3) == 0) {
    return;
  }
  if (!file.written_in_place) {
    const auto whole = up_to(writes.size());
    for (std::size_t index = 0; index < writes.size() && index <= whole; ++index) {
      const std::string_view bytes = writes[index].bytes;
      const auto kept = index < whole ? bytes.size() : up_to(bytes.size());
      overwrite(file.durable, writes[index].offset, bytes.substr(0, kept));
    }
    return;
  }
  for (const auto& [offset, bytes] : writes) {
    // A write loses none of its sectors, half of them or all.
    const auto loss = up_to(2);
    for (std::size_t start = 0; start < bytes.size();) {
      const auto sector =
          std::string_view(bytes).substr(start, sector_bytes - (offset + start) % sector_bytes);
      if (up_to(1) >= loss) {
        overwrite(file.durable, offset + start, sector);
      }
      start += sector.size();
    }
  }
}

void DiskModel::restore() {
  unsynced_names_.resize(faults.keep_only_synced ? 0 : up_to(unsynced_names_.size()));
  for (const auto& change : unsynced_names_) {
    overlay(durable_names_, change);
  }
  // Files are moved and patched, since copying a long log would take most of a run's time.
  for (const auto& [path, file] : names_) {
    if (!file) {
      std::filesystem::remove(path);
    } else if (file != durable_names_[path]) {
      file->path += ".aside";
      std::filesystem::rename(path, file->path);
    }
  }
  for (const auto& [path, file] : durable_names_) {
    if (!file) {
      continue;
    }
    if (file->path.empty()) {
      write_file(path, "");
    } else {
      std::filesystem::rename(file->path, path);
    }
    tear(*file);
    std::fstream(path, std::ios::binary | std::ios::in | std::ios::out) << file->durable;
    std::filesystem::resize_file(path, std::max(file->first_size, file->durable.size()));
  }
  for (const auto& [path, file] : names_) {
    std::filesystem::remove(path + ".aside");
  }
  names_.clear();
  durable_names_.clear();
  unsynced_names_.clear();
  faults = {};
}

}  // namespace weir::test
