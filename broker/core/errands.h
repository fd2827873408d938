#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/catalog.h"
#include "broker/core/context.h"
#include "broker/core/errand.h"
#include "broker/core/job_records.h"

namespace weir::core {

/// The requests that look through a queue. Each takes one step a round, so none holds up other
/// work. One that succeeds in starting is answered from here.
class Errands {
 public:
  Errands(Context& context, Catalog& catalog) : context_(context), catalog_(catalog) {}

  /// Takes a job's record, once the catalog has all of its own.
  void restore(const storage::Record& record);

  /// For a peek at one id.
  [[nodiscard]] Result<> start(CallerId caller, const v1::PeekRequest& request);
  [[nodiscard]] Result<> start(CallerId caller, const v1::CountMessagesRequest& request);
  [[nodiscard]] Result<> start(CallerId caller, const v1::DeadLetterMessageRequest& request);
  [[nodiscard]] Result<> start(CallerId caller, const v1::PurgeRequest& request);
  [[nodiscard]] Result<> start(CallerId caller, const v1::RedriveRequest& request);
  [[nodiscard]] Result<Response> cancel(const std::string& job_id);
  /// The queue is about to be deleted.
  void cancel_all(const Queue& queue);

  void take_page(const ForScan& purpose, const storage::ReadResult& page);
  /// Has each take a step if it can. Returns when to call again, short of a read or commit.
  Time step();

  [[nodiscard]] const JobRecords& jobs() const { return jobs_; }

 private:
  struct Running {
    Queue* queue = nullptr;
    /// Null unless it is a job. A dry run's is its own.
    std::shared_ptr<stored::Job> record;
    std::unique_ptr<Errand> errand;
    std::optional<Scan> scan;
    std::vector<CallerId> callers;
    /// The commit with its latest changes, which it waits for.
    Commit written = 0;
    /// Set if its latest visit was put off.
    Time try_again = never;

    [[nodiscard]] bool is_kept() const { return record && !is_dry_run(record->job()); }
    [[nodiscard]] bool stops_queue() const { return is_kept() && purges_everything(record->job()); }
  };
  using Number = std::uint64_t;
  using Make = std::function<std::unique_ptr<Errand>(Queue&)>;

  [[nodiscard]] Result<> start_query(CallerId caller, const std::string& queue,
                                     const v1::Filter& filter, const Make& make);
  template <typename Request>
  [[nodiscard]] Result<> start_job(CallerId caller, const Request& request, v1::Job job);
  /// For a request that names a job that exists.
  [[nodiscard]] Result<> rejoin(CallerId caller, const v1::Job& asked, const v1::Job& existing);
  [[nodiscard]] Result<> check_room(bool kept) const;
  Running& run(Queue& queue, std::unique_ptr<Errand> errand, Filter filter, std::uint64_t cutoff);
  Running& run_job(Queue& queue, std::shared_ptr<stored::Job> record, Filter filter);
  void await(Running& running, CallerId caller);
  /// Ends it, and answers its callers with its outcome or the `error`.
  void end(Number number, v1::Job::Status status, const std::optional<v1::Error>& error = {});
  [[nodiscard]] std::optional<Number> number_of(const std::string& job_id) const;

  Context& context_;
  Catalog& catalog_;
  JobRecords jobs_{context_};
  Number last_number_ = 0;
  std::map<Number, Running> running_;
};

[[nodiscard]] v1::Error queue_deleted();

}  // namespace weir::core
