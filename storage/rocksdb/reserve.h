#pragma once

#include <rocksdb/file_system.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

namespace weir::storage::rocks {

/// A file system that keeps disk space in a file of its own, and gives a write that finds the disk
/// full as much of it as that write needs. Erasing takes room before it frees any, so without this
/// a disk that another program has filled could never be drained.
///
/// The file grows with what is stored, since an empty broker has nothing to drain. Its contents
/// mean nothing, and it may be deleted while no broker runs. Any thread may call.
class Reserve final : public rocksdb::FileSystemWrapper {
 public:
  Reserve(const std::shared_ptr<FileSystem>& files, std::filesystem::path folder);
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve() override;

  /// The one that `files` is built on, or null.
  [[nodiscard]] static Reserve* under(FileSystem& files) { return files.CheckedCast<Reserve>(); }

  /// So much more is about to be stored. False if the disk has no room to keep up with that.
  bool grow(std::uint64_t bytes);
  /// Only so much is stored now.
  void shrink(std::uint64_t stored_bytes);
  /// Gives the disk at least so much, or all that is left. False if nothing was.
  bool release(std::uint64_t bytes);

  /// A disk that does not answer counts as roomy: a write will tell if it is not.
  [[nodiscard]] std::filesystem::space_info disk() const;
  /// Whether writing so much would leave half of the reserve.
  [[nodiscard]] bool can_spare(std::uint64_t bytes) const;
  /// The most that the logs may hold for a flush of them to fit.
  [[nodiscard]] std::uint64_t most_log_bytes() const { return capacity_ / 16; }

  // NOLINTNEXTLINE(readability-identifier-naming): RocksDB's name.
  static const char* kClassName() { return "Reserve"; }
  [[nodiscard]] const char* Name() const override { return kClassName(); }
  /// Counts the reserve as free.
  rocksdb::IOStatus GetFreeSpace(const std::string& path, const rocksdb::IOOptions& options,
                                 std::uint64_t* bytes, rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus ReuseWritableFile(const std::string& path, const std::string& old_path,
                                      const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSWritableFile>* result,
                                      rocksdb::IODebugContext* debug) override;

 private:
  /// These need the lock.
  [[nodiscard]] std::uint64_t wanted_bytes() const;
  bool cut_to(std::uint64_t bytes);

  const std::filesystem::path folder_;
  const std::uint64_t capacity_;
  mutable std::mutex mutex_;
  int descriptor_ = -1;
  /// False on a file system that cannot set space aside.
  bool supported_ = true;
  std::uint64_t held_bytes_ = 0;
  /// An upper bound.
  std::uint64_t stored_bytes_ = 0;
};

}  // namespace weir::storage::rocks
