#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/output.h"
#include "client/cli/refusals.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/sending.h"

namespace weir::cli {
namespace {

Result<> publish_one(Connection& connection, const Pub& command, const Destination& destination) {
  const Result<Message> message = complete(command.envelope, command.body, destination);
  if (!message) {
    return fail(message.error());
  }
  const Result<Published> published = connection.client.publish(command.destination, *message);
  if (!published) {
    return fail(published.error());
  }
  if (published->duplicate && !connection.json) {
    note(fmt::format("this is a duplicate of message {}, so it was not stored", published->id));
  }
  return connection.json ? print(render_confirm(*published, std::nullopt)) : Result<>();
}

/// Is told what became of each line, in order, by one thread at a time.
class LineResults {
 public:
  explicit LineResults(bool json)
      : json_(json),
        progress_("published", isatty(STDIN_FILENO) == 0 && !(json && output_is_terminal())) {}

  void add(const Result<Published>& result) {
    ++lines_;
    if (!result) {
      refusals_.add(lines_, result.error());
      // Lines differ only in their bodies, so any other refusal awaits all that follow.
      if (result.error().reason != too_large_reason) {
        stop_for(result.error());
      }
      return;
    }
    duplicates_ += result->duplicate ? 1 : 0;
    progress_.update(++confirmed_);
    if (json_) {
      if (const Result<> printed = print(render_confirm(*result, lines_)); !printed) {
        json_ = false;
        note(printed.error().message);
        stop_for(printed.error());
      }
    }
  }

  void stop_for(const Error& error) {
    if (!stopped_.exchange(true)) {
      stop_cause_ = error;
    }
  }

  [[nodiscard]] const std::atomic<bool>& stopped() const { return stopped_; }

  Result<> conclude() const {
    refusals_.summarise();
    if (duplicates_ > 0 && !json_) {
      note(fmt::format("{} of {} lines were duplicates, and so not stored", duplicates_, lines_));
    }
    if (confirmed_ == lines_ && !stopped_) {
      return {};
    }
    Error error = stop_cause_;
    error.message = fmt::format("{} of {} lines were confirmed{}", confirmed_, lines_,
                                stopped_ ? ", and no later line was sent" : "");
    return fail(error);
  }

 private:
  bool json_;
  Progress progress_;
  Refusals refusals_;
  std::uint64_t lines_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t duplicates_ = 0;
  std::atomic<bool> stopped_ = false;
  Error stop_cause_;
};

Result<> publish_lines(Connection& connection, const Pub& command, const Destination& destination) {
  // If the reader of the confirms goes, what is in flight must still be accounted for.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  LineResults results(connection.json);
  Publisher publisher = connection.client.publisher(
      command.destination,
      {.on_result = [&](std::uint64_t, const Result<Published>& result) { results.add(result); }});
  // After this, `results` has heard of every line sent, and this thread may use it.
  const auto catch_up = [&] { static_cast<void>(publisher.flush()); };

  Input input(destination.max_bytes, results.stopped());
  Message message = command.envelope;
  for (std::uint64_t line = 1;; ++line) {
    const Result<Input::Found> found = input.read_line(message.body);
    if (found && *found == Input::Found::body) {
      // With one id for all, every line but the first would be dropped.
      if (!command.envelope.dedup_id.empty()) {
        message.dedup_id = fmt::format("{}:{}", command.envelope.dedup_id, line);
      }
      publisher.send(message);
      continue;
    }
    catch_up();
    if (!found) {
      note(found.error().message);
      results.stop_for(found.error());
    }
    if (!found || *found == Input::Found::end) {
      return results.conclude();
    }
    results.add(fail(too_large(destination)));
  }
}

}  // namespace

Result<> execute(Connection& connection, const Pub& command) {
  const Result<Destination> destination = find_destination(connection.client, command.destination);
  if (!destination) {
    return fail(destination.error());
  }
  return command.lines ? publish_lines(connection, command, *destination)
                       : publish_one(connection, command, *destination);
}

}  // namespace weir::cli
