#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "broker/core/context.h"

namespace weir::core {

/// The stored records of the jobs that run, and of the latest that have ended.
class JobRecords {
 public:
  using Record = std::shared_ptr<stored::Job>;

  explicit JobRecords(Context& context) : context_(context) {}

  Record restore(const storage::Record& record);
  /// Gives it that id, or one of its own if that is empty, and saves it.
  void add(const Record& record, const std::string& id);
  void save(const Record& record);

  [[nodiscard]] Result<const v1::Job*> find(const std::string& id) const;
  [[nodiscard]] v1::ListJobsResponse list() const;

 private:
  Context& context_;
  /// By number.
  std::map<std::uint64_t, Record> records_;
  std::uint64_t last_number_ = 0;
};

}  // namespace weir::core
