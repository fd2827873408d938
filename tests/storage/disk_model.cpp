#include "tests/storage/disk_model.h"

#include <algorithm>
#include <filesystem>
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

}  // namespace

bool DiskModel::spend_operation() {
  if (faults.operations_left == 0) {
    faults.cut = true;
    return false;
  }
  if (faults.operations_left) {
    --*faults.operations_left;
  }
  return true;
}

std::shared_ptr<DiskModel::File> DiskModel::find(const std::string& path) {
  if (!names_.contains(path)) {
    names_[path] = durable_names_[path] =
        std::filesystem::exists(path) ? std::make_shared<File>(File{read_file(path)}) : nullptr;
  }
  return names_[path];
}

void DiskModel::rename(const Names& names) {
  overlay(names_, names);
  unsynced_names_.push_back(names);
}

bool DiskModel::sync(File& file) {
  if (std::exchange(faults.fail_next_sync, false)) {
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
  if (up_to(3) == 0) {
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
  unsynced_names_.resize(up_to(unsynced_names_.size()));
  for (const auto& change : unsynced_names_) {
    overlay(durable_names_, change);
  }
  for (const auto& [path, file] : durable_names_) {
    std::filesystem::remove(path);
    if (file) {
      tear(*file);
      write_file(path, file->durable);
    }
  }
  names_.clear();
  durable_names_.clear();
  unsynced_names_.clear();
  faults = {};
}

}  // namespace weir::test
