#include "storage/rocksdb/memtable.h"

namespace weir::storage::rocks {
namespace {

using rocksdb::MemTableRep;

class FingeredList final : public MemTableRep {
 public:
  FingeredList(rocksdb::Allocator* allocator, MemTableRep* list)
      : MemTableRep(allocator), list_(list) {}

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
  const std::unique_ptr<MemTableRep> list_;
  /// Lives in the list's arena.
  void* finger_ = nullptr;
};

class FingeredListFactory final : public rocksdb::SkipListFactory {
 public:
  using SkipListFactory::CreateMemTableRep;
  MemTableRep* CreateMemTableRep(const MemTableRep::KeyComparator& compare,
                                 rocksdb::Allocator* allocator,
                                 const rocksdb::SliceTransform* prefix,
                                 rocksdb::Logger* logger) override {
    return new FingeredList(allocator,
                            SkipListFactory::CreateMemTableRep(compare, allocator, prefix, logger));
  }
  [[nodiscard]] bool IsInsertConcurrentlySupported() const override { return false; }
};

}  // namespace

std::shared_ptr<rocksdb::MemTableRepFactory> skip_list_with_finger() {
  return std::make_shared<FingeredListFactory>();
}

}  // namespace weir::storage::rocks
