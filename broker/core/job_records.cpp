#include "broker/core/job_records.h"

#include <algorithm>

#include "broker/core/keys.h"
#include "proto/wire/text.h"

namespace weir::core {

JobRecords::Record JobRecords::restore(const storage::Record& record) {
  auto saved = std::make_shared<stored::Job>(keys::parse<stored::Job>(record.key, record.value));
  last_number_ = std::max(last_number_, saved->number());
  return records_[saved->number()] = saved;
}

void JobRecords::add(const Record& record, const std::string& id) {
  constexpr int most_ended = 100;
  const auto has_ended = [](const auto& each) {
    return each.second->job().status() != v1::Job::RUNNING;
  };
  while (std::ranges::count_if(records_, has_ended) > most_ended) {
    const auto oldest = std::ranges::find_if(records_, has_ended);
    context_.journal.batch().erase(keys::job(oldest->second->job().id()));
    records_.erase(oldest);
  }
  record->set_number(++last_number_);
  // No user can choose a name with a colon.
  record->mutable_job()->set_id(
      id.empty() ? fmt::format("job:{:x}-{}", context_.epoch, last_number_) : id);
  records_.emplace(last_number_, record);
  save(record);
}

void JobRecords::save(const Record& record) {
  context_.journal.batch().put(keys::job(record->job().id()), record->SerializeAsString());
}

Result<const v1::Job*> JobRecords::find(const std::string& id) const {
  for (const auto& [number, record] : records_) {
    if (record->job().id() == id) {
      return &record->job();
    }
  }
  return refuse(v1::JOB_NOT_FOUND, "there is no job {}; check the id against the list of jobs",
                wire::quote(id));
}

v1::ListJobsResponse JobRecords::list() const {
  v1::ListJobsResponse response;
  for (const auto& [number, record] : records_) {
    (*response.add_jobs() = record->job()).mutable_filter()->clear_where();
  }
  return response;
}

}  // namespace weir::core
