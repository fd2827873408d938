#pragma once

#include <rocksdb/env.h>

#include <filesystem>
#include <memory>

#include "storage/store.h"

namespace weir::storage::rocks {

/// A data folder that is known to be Weir's, and that nobody else can claim while this lives.
///
/// A marker file tells it from any other folder. The marker is written first, under a draft name,
/// and renamed once the database exists. So a crash in between leaves a folder that is plainly ours
/// and plainly holds nothing, and a database that has lost files is never taken for a new one.
class Folder {
 public:
  /// Makes the folder and an empty database if there is none. Changes nothing that it refuses.
  static Result<std::unique_ptr<Folder>> claim(const std::filesystem::path& path,
                                               rocksdb::Env& env);

  /// Makes the folder if there is none, and refuses one that holds anything but an unfinished copy.
  /// Everything else refuses it until `finish_copy`.
  static Result<std::unique_ptr<Folder>> claim_for_copy(const std::filesystem::path& path,
                                                        rocksdb::Env& env);
  /// Changes nothing, and does not mind damage.
  static Result<std::unique_ptr<Folder>> claim_to_read(const std::filesystem::path& path);

  Folder(std::filesystem::path path, int descriptor);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Fails unless it is a data folder that still has its newest log.
  [[nodiscard]] Result<> recognise(rocksdb::Env& env) const;
  [[nodiscard]] Result<> finish_copy(rocksdb::Env& env) const;
  /// Leaves the folder empty.
  void abandon_copy(rocksdb::Env& env) const;

 private:
  std::filesystem::path path_;
  /// Holds the lock. Locking the folder itself needs no file to be made in it.
  int descriptor_;
};

}  // namespace weir::storage::rocks
