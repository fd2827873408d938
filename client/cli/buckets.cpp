#include <fmt/core.h>

#include <atomic>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

std::string bucket_deletion(const BucketInfo& bucket) {
  return fmt::format("delete bucket {} with its entries ({})", bucket.name, bucket.entries);
}

/// Is told what a watch finds, by one thread at a time.
class ChangePrinter {
 public:
  ChangePrinter(const BucketWatch& command, bool json) : command_(command), json_(json) {}

  void on_change(const Change& change) {
    write_out(render(change, !command_.keys_only, json_));
    if (++changes_ == command_.count) {
      end({});
    }
  }

  void on_gap() {
    note("changes may have been missed; read afresh what you need");
    if (json_) {
      write_out("{\"kind\":\"gap\"}\n");
    }
  }

  void on_error(const Error& error) {
    if (error.code == Code::unavailable || error.code == Code::aborted ||
        error.code == Code::resource_exhausted) {
      note_reconnecting(error);
    } else {
      end(fail(error));
    }
  }

  /// These three are for any thread. After `hurry`, a reader that stalls is not waited for.
  void hurry() { hurried_ = true; }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] Result<> result() const { return ended_ ? result_ : Result<>(); }

 private:
  void write_out(std::string_view text) {
    if (ended_) {
      return;
    }
    if (const Written written = write_output(text, hurried_); written.bytes < text.size()) {
      end(written.result);
    }
  }

  void end(const Result<>& result) {
    if (!ended_) {
      result_ = result;
      ended_ = true;
    }
  }

  const BucketWatch& command_;
  const bool json_;
  std::uint64_t changes_ = 0;
  std::atomic<bool> hurried_ = false;
  std::atomic<bool> ended_ = false;
  Result<> result_;
};

}  // namespace

Result<> execute(Connection& connection, const BucketCreate& command) {
  return show_changed(connection, connection.client.create_bucket(command.name, command.settings));
}

Result<> execute(Connection& connection, const BucketList& /*command*/) {
  return show(connection, connection.client.list_buckets());
}

Result<> execute(Connection& connection, const BucketShow& command) {
  return show(connection, connection.client.get_bucket(command.name));
}

Result<> execute(Connection& connection, const BucketDelete& command) {
  const Result<> allowed =
      allow_deletion(connection.client.get_bucket(command.name), command.yes, bucket_deletion);
  return allowed ? connection.client.delete_bucket(command.name) : allowed;
}

Result<> execute(Connection& connection, const BucketPut& command) {
  const Result<std::string> value = given_or_input(
      command.value, wire::max_value_bytes,
      {Code::invalid_argument, too_large_reason,
       fmt::format("the value is larger than the {} bytes that a bucket takes; split it",
                   wire::max_value_bytes)});
  if (!value) {
    return fail(value.error());
  }
  PutOptions options = command.options;
  if (command.if_absent) {
    options.if_revision = absent;
  }
  const Result<std::uint64_t> revision =
      connection.client.bucket(command.bucket).put(command.key, *value, options);
  if (!revision) {
    return fail(revision.error());
  }
  return print(connection.json ? fmt::format("{{\"revision\":{}}}\n", *revision)
                               : fmt::format("{}\n", *revision));
}

Result<> execute(Connection& connection, const BucketGet& command) {
  const auto entry = connection.client.bucket(command.bucket).get(command.key);
  if (!entry) {
    return fail(entry.error());
  }
  if (!entry->has_value()) {
    return fail(
        Error{Code::not_found, "ENTRY_NOT_FOUND",
              fmt::format("bucket {} has no key {}", command.bucket, wire::quote(command.key))});
  }
  return print(render(**entry, connection.json));
}

Result<> execute(Connection& connection, const BucketErase& command) {
  return connection.client.bucket(command.bucket).erase(command.key, command.if_revision);
}

Result<> execute(Connection& connection, const BucketKeys& command) {
  const Bucket bucket = connection.client.bucket(command.bucket);
  ListOptions options{.prefix = command.prefix};
  do {
    const Result<EntryPage> page = bucket.list(options);
    if (Result<> shown = show(connection, page); !shown) {
      return shown;
    }
    options.page_token = page->next_page_token;
  } while (!options.page_token.empty());
  return {};
}

Result<> execute(Connection& connection, const BucketWatch& command) {
  StopSignal stop_signal;
  ChangePrinter printer(command, connection.json);
  const Result<Watch> watch =
      connection.client.bucket(command.bucket)
          .watch({.prefix = command.prefix,
                  .keys_only = command.keys_only,
                  .on_gap = [&] { printer.on_gap(); },
                  .on_error = [&](const Error& error) { printer.on_error(error); }},
                 [&](const Change& change) { printer.on_change(change); });
  if (!watch) {
    return fail(watch.error());
  }
  note(fmt::format("watching {}", command.bucket));
  const Duration tick(command.count ? 10 : 100);
  while (!printer.ended() && !stop_signal.comes_within(tick)) {
  }
  printer.hurry();
  return printer.result();
}

}  // namespace weir::cli
