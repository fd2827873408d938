#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tl/expected.hpp>
#include <vector>

#include "storage/batch.h"

namespace weir::storage {

struct Failure {
  enum class Kind : std::uint8_t {
    /// The namespace has another owner, or was erased. Nothing was written.
    fenced,
    /// An I/O error. A commit may or may not have been written. Acquiring again may mend it.
    unknown,
    /// Stored data is damaged, or not ours to read. Carrying on could lose more.
    damaged,
  };

  Kind kind;
  /// Names the file or folder and the cause.
  std::string message;
};

template <typename T = void>
using Result = tl::expected<T, Failure>;

/// The right to a namespace, until somebody acquires it again or erases it.
struct Ownership {
  /// No other namespace ever gets it, not even a later one of the same name.
  std::uint32_t namespace_id = 0;
  /// Higher than every earlier epoch of any namespace, so that what one names with it means nothing
  /// to another. At least the Unix time in milliseconds, so that a restored backup does not repeat
  /// an epoch that came after it.
  std::uint64_t epoch = 0;
};

struct Committed {
  /// Whether so little space is left that new messages should be refused.
  bool space_low = false;
};

/// Ordered, atomic, fenced commits, and reads of what was committed.
///
/// Any thread may call, and no call blocks. Each callback runs once, on a thread of the store's,
/// and must not block. The destructor first finishes what was asked for.
class Store {
 public:
  template <typename T>
  using Done = std::function<void(Result<T>)>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// The names of all namespaces, in order.
  virtual void list(Done<std::vector<std::string>> done) = 0;

  /// Makes the namespace if it is new, durably raises its epoch, and shuts out its last owner. The
  /// new owner reads the outcome of every earlier commit, and that outcome is final.
  virtual void acquire(std::string name, Done<Ownership> done) = 0;

  /// Durably removes the namespace with all that it holds, if it exists, and shuts out its owner,
  /// whose reads then find nothing. It follows every `acquire` that was asked for before it. After
  /// a failure the namespace is either whole or gone.
  virtual void erase(std::string name, Done<void> done) = 0;

  /// Succeeds once the batch would survive a power cut. What survives is always a prefix of the
  /// commits, so after one fails, the owner's later commits fail too. An empty batch writes
  /// nothing, and serves to ask about space.
  virtual void commit(Ownership owner, Batch batch, Done<Committed> done) = 0;

  /// Sees every commit that succeeded before the call, and perhaps later ones. Never waits for a
  /// commit to sync, nor makes one wait.
  virtual void read(Ownership owner, Read read, Done<ReadResult> done) = 0;

  /// What a commit would say of space now, for those who own no namespace.
  [[nodiscard]] virtual bool is_space_low() const = 0;
};

}  // namespace weir::storage
