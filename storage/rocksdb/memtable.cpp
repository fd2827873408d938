#include "storage/rocksdb/memtable.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::MemTableRep;

/// The stock order of bytewise keys. The stock comparator takes several indirect calls and a
/// thread-local counter to reach it, so it is asked only about versions of one key.
class DirectOrder final : public MemTableRep::KeyComparator {
 public:
  explicit DirectOrder(const KeyComparator& stock) : stock_(stock) {}

  int operator()(const char* left, const char* right) const override {
    return (*this)(left, decode_key(right));
  }
  int operator()(const char* left, const rocksdb::Slice& right) const override {
    const int order = without_version(decode_key(left)).compare(without_version(right));
    return order != 0 ? order : stock_(left, right);
  }

 private:
  static rocksdb::Slice without_version(const rocksdb::Slice& key) {
    constexpr std::size_t version_bytes = 8;
    return {key.data(), key.size() - version_bytes};
  }

  const KeyComparator& stock_;
};

class FingeredList final : public MemTableRep {
 public:
  FingeredList(const KeyComparator& compare, rocksdb::Allocator* allocator)
      : MemTableRep(allocator),
        order_(compare),
        list_(rocksdb::SkipListFactory().CreateMemTableRep(order_, allocator, nullptr, nullptr)) {}

  void Insert(rocksdb::KeyHandle handle) override { InsertKey(handle); }
  bool InsertKey(rocksdb::KeyHandle handle) override {
    return list_->InsertKeyWithHint(handle, &finger_);
  }

  rocksdb::KeyHandle Allocate(std::size_t bytes, char** buffer) override {
    return list_->Allocate(bytes, buffer);
  }
  bool Contains(const char* key) const override { return list_->Contains(key); }
  void Get(const rocksdb::LookupKey& key, void* state, bool (*visit)(void*, const char*)) override {
    list_->Get(key, state, visit);
  }
  std::size_t ApproximateMemoryUsage() override { return list_->ApproximateMemoryUsage(); }
  Iterator* GetIterator(rocksdb::Arena* arena) override { return list_->GetIterator(arena); }

 private:
  const DirectOrder order_;
  const std::unique_ptr<MemTableRep> list_;
  /// Lives in the list's arena.
  void* finger_ = nullptr;
};

class FingeredListFactory final : public rocksdb::SkipListFactory {
 public:
  using SkipListFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& compare,
                                 rocksdb::Allocator* allocator,
                                 const rocksdb::SliceTransform* /*prefix*/,
                                 rocksdb::Logger* /*logger*/) override {
    return new FingeredList(compare, allocator);
  }
  [[nodiscard]] bool IsInsertConcurrentlySupported() const override { return false; }
};

}  // namespace

std::shared_ptr<rocksdb::MemTableRepFactory> skip_list_with_finger() {
  return std::make_shared<FingeredListFactory>();
}

}  // namespace weir::storage::rocks
