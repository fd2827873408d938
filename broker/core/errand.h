#pragma once

#include <memory>

#include "broker/core/catalog.h"
#include "broker/core/commands.h"
#include "broker/core/scan.h"
#include "weir/v1/job.pb.h"

namespace weir::core {

/// What is done with the messages that a scan of one queue finds.
class Errand {
 public:
  Errand() = default;
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  virtual ~Errand() = default;

  [[nodiscard]] virtual Scan::Needs needs() const = 0;
  [[nodiscard]] virtual Scan::Verdict visit(Located message) = 0;
  /// Follows each step. Returns when to try again, if a visit was put off.
  virtual Time end_step() { return never; }
  /// For those that wait for it to end.
  [[nodiscard]] virtual Reply outcome() = 0;
};

[[nodiscard]] std::unique_ptr<Errand> errand_to_count();
/// Shows the first message as a peek would.
[[nodiscard]] std::unique_ptr<Errand> errand_to_show(const Context& context);
/// Dead-letters the first message.
[[nodiscard]] std::unique_ptr<Errand> errand_to_eject(Catalog& catalog, Queue& queue);

/// These two keep `job` up to date. One with no id is a dry run.
[[nodiscard]] std::unique_ptr<Errand> errand_to_purge(Queue& queue, v1::Job& job);
[[nodiscard]] std::unique_ptr<Errand> errand_to_redrive(Context& context, Catalog& catalog,
                                                        Queue& queue, v1::Job& job);

[[nodiscard]] inline bool is_dry_run(const v1::Job& job) {
  return job.id().empty();
}

[[nodiscard]] inline bool purges_everything(const v1::Job& job) {
  return job.kind() == v1::Job::PURGE && job.filter().ByteSizeLong() == 0;
}

/// Counts a message that a job leaves where it is.
inline Scan::Verdict skip(v1::Job& job, std::string_view why) {
  job.set_skipped(job.skipped() + 1);
  job.mutable_note()->assign(why);
  return Scan::Verdict::go_on;
}

inline constexpr std::string_view held_by_consumer = "a consumer held a message";

}  // namespace weir::core
