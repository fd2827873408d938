#include "tests/storage/power_cut.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <string>
#include <utility>

#include "tests/storage/disk_model.h"

// Writes go to the real files, so that they can be read, and to the model. Syncs go only to the
// model.
namespace weir::test {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using File = std::shared_ptr<DiskModel::File>;

IOStatus no_power() {
  return IOStatus::IOError("the power is cut");
}

template <typename Operation>
IOStatus powered(DiskModel& model, const std::string& path, Operation operation) {
  const std::lock_guard lock(model.mutex);
  return model.spend_operation(path) ? operation() : no_power();
}

template <typename Operation>
IOStatus powered_write(DiskModel& model, const std::string& path, Operation operation) {
  return powered(model, path, [&] {
    model.failures += model.faults.full ? 1 : 0;
    return model.faults.full ? IOStatus::NoSpace(path, "the disk was made full") : operation();
  });
}

template <typename Operation>
IOStatus powered_sync(DiskModel& model, const std::string& path, Operation operation) {
  {
    std::unique_lock lock(model.mutex);
    ++model.syncs;
    model.syncs_released.wait(lock, [&] { return !model.faults.hold_syncs; });
  }
  return powered(model, path, operation);
}

IOStatus sync(DiskModel& model, const File& file) {
  return powered_sync(model, file->path, [&] {
    return model.sync(*file) ? IOStatus::OK() : IOStatus::IOError("the sync was made to fail");
  });
}

class WrittenFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  WrittenFile(std::unique_ptr<FSWritableFile> real, DiskModel& model, File file)
      : FSWritableFileOwnerWrapper(std::move(real)), model_(model), file_(std::move(file)) {}

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return powered_write(model_, file_->path, [&] {
      file_->write(target()->GetFileSize(options, debug), data.ToString());
      return target()->Append(data, options, debug);
    });
  }
  IOStatus Append(const Slice& data, const IOOptions& options, const rocksdb::DataVerificationInfo&,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  using FSWritableFileOwnerWrapper::PositionedAppend;
  IOStatus PositionedAppend(const Slice& data, std::uint64_t offset, const IOOptions& options,
                            IODebugContext* debug) override {
    return powered_write(model_, file_->path, [&] {
      file_->written_in_place = true;
      file_->write(offset, data.ToString());
      return target()->PositionedAppend(data, offset, options, debug);
    });
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return sync(model_, file_); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return sync(model_, file_); }

 private:
  DiskModel& model_;
  File file_;
};

class InPlaceFile final : public rocksdb::FSRandomRWFileOwnerWrapper {
 public:
  InPlaceFile(std::unique_ptr<FSRandomRWFile> real, DiskModel& model, File file)
      : FSRandomRWFileOwnerWrapper(std::move(real)), model_(model), file_(std::move(file)) {
    file_->written_in_place = true;
  }

  IOStatus Write(std::uint64_t offset, const Slice& data, const IOOptions& options,
                 IODebugContext* debug) override {
    return powered_write(model_, file_->path, [&] {
      file_->write(offset, data.ToString());
      return target()->Write(offset, data, options, debug);
    });
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return sync(model_, file_); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return sync(model_, file_); }

 private:
  DiskModel& model_;
  File file_;
};

class Directory final : public rocksdb::FSDirectory {
 public:
  Directory(DiskModel& model, std::string path) : model_(model), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return powered_sync(model_, path_, [&] {
      model_.sync_folder(path_);
      return IOStatus::OK();
    });
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  DiskModel& model_;
  std::string path_;
};

class ModelledFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  explicit ModelledFileSystem(DiskModel& model) : FileSystemWrapper(Default()), model_(model) {}

  [[nodiscard]] const char* Name() const override { return "PowerCut"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext* debug) override {
    return powered_write(model_, path, [&] {
      model_.preserve(path);
      auto status = target()->NewWritableFile(path, options, result, debug);
      if (status.ok()) {
        const auto file = std::make_shared<DiskModel::File>();
        model_.rename({{path, file}});
        *result = std::make_unique<WrittenFile>(std::move(*result), model_, file);
      }
      return status;
    });
  }

  /// The store reopens a file this way under its own name only.
  IOStatus ReuseWritableFile(const std::string& path, const std::string&,
                             const FileOptions& options,
                             std::unique_ptr<rocksdb::FSWritableFile>* result,
                             IODebugContext* debug) override {
    const std::lock_guard lock(model_.mutex);
    // No write need wait for the real disk.
    FileOptions buffered = options;
    buffered.use_direct_writes = false;
    auto status = target()->ReuseWritableFile(path, path, buffered, result, debug);
    if (status.ok()) {
      *result = std::make_unique<WrittenFile>(std::move(*result), model_, model_.find(path));
    }
    return status;
  }

  IOStatus NewRandomRWFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* result,
                           IODebugContext* debug) override {
    const std::lock_guard lock(model_.mutex);
    auto status = target()->NewRandomRWFile(path, options, result, debug);
    if (status.ok()) {
      *result = std::make_unique<InPlaceFile>(std::move(*result), model_, model_.find(path));
    }
    return status;
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* result, IODebugContext*) override {
    *result = std::make_unique<Directory>(model_, path);
    return IOStatus::OK();
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return powered(model_, from, [&] {
      const auto file = model_.find(from);
      model_.preserve(to);
      auto status = target()->RenameFile(from, to, options, debug);
      if (status.ok()) {
        model_.rename({{from, nullptr}, {to, file}});
      }
      return status;
    });
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return powered(model_, path, [&] {
      model_.preserve(path);
      auto status = target()->DeleteFile(path, options, debug);
      if (status.ok()) {
        model_.rename({{path, nullptr}});
      }
      return status;
    });
  }

 private:
  DiskModel& model_;
};

}  // namespace

PowerCut::PowerCut(std::uint64_t seed)
    : model_(std::make_unique<DiskModel>(seed)),
      env_(rocksdb::NewCompositeEnv(std::make_shared<ModelledFileSystem>(*model_))) {}

PowerCut::~PowerCut() = default;

void PowerCut::cut_after(std::size_t operations, std::optional<DiskWork> only) {
  const std::lock_guard lock(model_->mutex);
  model_->faults.operations_left = operations;
  model_->faults.counted_work = only;
}

bool PowerCut::is_cut() const {
  const std::lock_guard lock(model_->mutex);
  return model_->faults.cut;
}

void PowerCut::restore() {
  const std::lock_guard lock(model_->mutex);
  model_->restore();
}

void PowerCut::halt_at_cut(std::function<void(DiskWork)> halt) {
  const std::lock_guard lock(model_->mutex);
  model_->halt = std::move(halt);
}

void PowerCut::keep_only_synced() {
  const std::lock_guard lock(model_->mutex);
  model_->faults.keep_only_synced = true;
}

void PowerCut::set_full(bool full) {
  const std::lock_guard lock(model_->mutex);
  model_->faults.full = full;
}

std::size_t PowerCut::failures() const {
  const std::lock_guard lock(model_->mutex);
  return model_->failures;
}

void PowerCut::fail_next_sync() {
  const std::lock_guard lock(model_->mutex);
  model_->faults.fail_next_sync = true;
}

void PowerCut::ignore_syncs() {
  const std::lock_guard lock(model_->mutex);
  model_->faults.ignore_syncs = true;
}

void PowerCut::hold_syncs() {
  const std::lock_guard lock(model_->mutex);
  model_->faults.hold_syncs = true;
}

void PowerCut::release_syncs() {
  const std::lock_guard lock(model_->mutex);
  model_->faults.hold_syncs = false;
  model_->syncs_released.notify_all();
}

std::size_t PowerCut::syncs() const {
  const std::lock_guard lock(model_->mutex);
  return model_->syncs;
}

}  // namespace weir::test
