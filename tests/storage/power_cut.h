#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace rocksdb {
class Env;
}

namespace weir::test {

class DiskModel;

/// What an operation on the disk is for. `foreground` is commits, and opening the store.
enum class DiskWork : std::uint8_t { foreground, flush, compaction, log_reuse };

/// A disk that can lose its power, to pass to `open_rocksdb`. `kill -9` keeps the page cache, so it
/// cannot show a missing sync; this can. It keeps a copy of what is written in memory.
///
///     PowerCut disk(seed);
///     auto store = open_rocksdb(folder, disk.env());
///     disk.cut_after(40);  // ...and commit until commits fail.
///     store->reset();
///     disk.restore();      // The folder now holds only what survived.
///
/// Any thread may call.
class PowerCut {
 public:
  /// The seed chooses which unsynced changes survive.
  explicit PowerCut(std::uint64_t seed);
  ~PowerCut();

  [[nodiscard]] rocksdb::Env* env() const { return env_.get(); }

  /// Lets this many more writes, syncs, creations, renames and deletions through. All later ones
  /// fail. A lone commit takes three. With `only`, no other operation counts or brings the cut.
  void cut_after(std::size_t operations, std::optional<DiskWork> only = {});
  void cut() { cut_after(0); }
  /// Whether an operation has failed for want of power.
  [[nodiscard]] bool is_cut() const;

  /// Leaves the files as a power cut might, and ends every fault. Destroy the store first.
  ///
  /// Of what was not synced, a file that was appended to keeps some prefix, one that was written in
  /// place keeps any of its sectors, and a folder keeps some prefix of its changes.
  void restore();
  /// Makes a cut restore the files at once, with every other operation shut out, and then call
  /// `halt`, which must end the process.
  void halt_at_cut(std::function<void(DiskWork interrupted)> halt);
  /// The next cut keeps nothing that was not synced.
  void keep_only_synced();

  /// The next sync of a file fails. As on Linux, what it was to write can still be read, but no
  /// later sync will write it.
  void fail_next_sync();
  /// While it is full, writes and creations fail with ENOSPC.
  void set_full(bool full);
  /// How many operations `fail_next_sync` and `set_full` have failed.
  [[nodiscard]] std::size_t failures() const;
  /// Syncs succeed and do nothing.
  void ignore_syncs();
  /// Syncs wait until `release_syncs`.
  void hold_syncs();
  void release_syncs();
  /// How many syncs have begun.
  [[nodiscard]] std::size_t syncs() const;

 private:
  std::unique_ptr<DiskModel> model_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace weir::test
