#include "broker/check.h"

#include <fmt/core.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "broker/audit/audit.h"
#include "broker/core/id_text.h"
#include "client/cli/output.h"
#include "client/cli/report.h"
#include "storage/rocksdb/offline.h"

namespace weir {
namespace {

using audit::QueueReport;
using storage::Snapshot;
using storage::Table;

/// What is printed, and whether any of it is bad news.
struct Verdict {
  std::string text;
  bool damaged = false;
  std::uint64_t messages = 0;
  std::uint64_t lost = 0;

  void add_damage(std::string_view line) {
    text += fmt::format("damage: {}\n", line);
    damaged = true;
  }

  void add(const std::string& space, const audit::Report& report) {
    for (const auto& [fault, count] : report.faults) {
      add_damage(fmt::format("in namespace {}, {}{}", space, fault,
                             count == 1 ? "" : fmt::format(" ({} times)", count)));
    }
    text += fmt::format("namespace {}\n", space);
    for (const QueueReport& queue : report.queues) {
      add(queue);
    }
    for (const auto& [name, entries, missing] : report.buckets) {
      text += fmt::format("  bucket {}: {}{}\n", name, cli::counted(entries, "key"),
                          missing == 0 ? "" : fmt::format("; {} missing", missing));
    }
  }

  void add(const QueueReport& queue) {
    messages += queue.messages;
    lost += queue.lost;
    text += fmt::format("  queue {}: {}", queue.name, cli::counted(queue.messages, "message"));
    if (queue.origin == QueueReport::Origin::strays) {
      text += " that no queue lists: acked ones, or ones that are missing elsewhere";
    } else if (queue.origin == QueueReport::Origin::definition_gone) {
      text += " of a queue whose name and settings are gone";
    }
    text += queue.lost == 0 ? "\n" : fmt::format("; {} missing\n", queue.lost);
    for (const auto& [first, count] : queue.lost_ids) {
      text += fmt::format("    missing ids: {} to {}\n", core::IdText().of(first),
                          core::IdText().of(first + (count - 1)));
    }
  }
};

/// Writes the mended namespace to `copy`, if there is one.
storage::Result<audit::Report> audit_namespace(Snapshot& snapshot, const Snapshot::Namespace& space,
                                               bool incomplete, storage::Draft* copy) {
  constexpr std::size_t page_bytes = std::size_t{1} << 20;
  storage::Result<> health;
  const auto find_payload = [&](const std::string& key) {
    auto found = snapshot.payload(space, key);
    health = health.and_then([&] { return found.map([](const auto&) {}); });
    return std::move(found).value_or(std::nullopt);
  };
  audit::Audit audit(find_payload, incomplete);
  const auto write_mended = [&] {
    storage::Batch batch = audit.take_mended();
    return health && copy != nullptr ? copy->add(space, std::move(batch)) : health;
  };
  cli::Progress progress("MiB read", true);
  std::uint64_t pages = 0;
  for (const Table table : {Table::payloads, Table::records}) {
    std::string from;
    for (bool more = true; more && health;) {
      auto read = snapshot.scan(space, table, from, page_bytes);
      if (!read) {
        return tl::unexpected(read.error());
      }
      more = read->more;
      for (storage::Record& record : read->page) {
        from = record.key + '\0';
        audit.add(table, std::move(record));
        health = write_mended();
      }
      progress.update(++pages);
    }
  }
  audit::Report report = audit.finish();
  return write_mended().map([&] { return std::move(report); });
}

storage::Result<> audit_all(Snapshot& snapshot, storage::Draft* copy, Verdict& verdict) {
  const bool incomplete = verdict.damaged;
  for (const Snapshot::Namespace& space : snapshot.namespaces()) {
    const auto report = audit_namespace(snapshot, space, incomplete, copy);
    if (!report) {
      return tl::unexpected(report.error());
    }
    verdict.add(space.name, *report);
    if (copy != nullptr && report->forgot_dedup_ids) {
      verdict.text += "  dedup ids are forgotten, so that what is missing can be published again\n";
    }
  }
  return {};
}

Result<> only_check(const std::string& folder) {
  Verdict verdict;
  const auto checked = storage::inspect_rocksdb(folder).and_then(
      [&](const auto& snapshot) { return audit_all(*snapshot, nullptr, verdict); });
  if (!checked && checked.error().kind != storage::Failure::Kind::damaged) {
    return cli::fail(checked.error().message);
  }
  if (!checked) {
    verdict.add_damage(checked.error().message);
  }
  if (!verdict.damaged) {
    return cli::print(fmt::format("{}{} is sound, with {}\n", verdict.text, folder,
                                  cli::counted(verdict.messages, "message")));
  }
  static_cast<void>(cli::print(verdict.text));
  return cli::fail(
      fmt::format("{} is damaged; restore a backup, or add --salvage to copy what can "
                  "be read into a new folder",
                  folder));
}

Result<> salvage(const std::string& folder, const std::string& to) {
  Verdict verdict;
  // Only the manifest can tell of a file that has gone.
  if (const auto opened = storage::inspect_rocksdb(folder);
      !opened && opened.error().kind == storage::Failure::Kind::damaged) {
    verdict.add_damage(opened.error().message);
  }
  std::vector<std::string> damage;
  const auto salvaged = storage::salvage_rocksdb(folder, damage).and_then([&](const auto& remains) {
    for (const std::string& line : damage) {
      verdict.add_damage(line);
    }
    return storage::Draft::start(to).and_then([&](const auto& copy) {
      return audit_all(*remains, copy.get(), verdict).and_then([&] { return copy->finish(); });
    });
  });
  if (!salvaged) {
    return cli::fail(salvaged.error().message);
  }
  std::string loss = verdict.damaged ? "" : " Nothing was damaged.";
  if (verdict.lost != 0) {
    loss += fmt::format(" Missing from their queues: {}.", verdict.lost);
  }
  if (verdict.damaged) {
    loss += damage.empty() ? " Every table, blob file and log that is there could be read whole."
                           : " Parts of the files above could not be read.";
    loss +=
        " Any commits in what is damaged or gone are lost, and their messages cannot be counted.";
  }
  return cli::print(fmt::format("{}Copied {} to {}.{}\n", verdict.text,
                                cli::counted(verdict.messages, "message"), to, loss));
}

}  // namespace

Result<> check(const cli::CheckFlags& flags) {
  if (!flags.salvage) {
    return only_check(flags.folder);
  }
  // With a slash at its end, `data`, `data/` and `.` all take one form.
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return weakly_canonical(std::filesystem::absolute(path, ignored), ignored) / "";
  };
  const std::filesystem::path folder = resolved(flags.folder);
  const std::string to = flags.to.value_or(folder.parent_path().string() + ".salvaged");
  if (resolved(to).string().starts_with(folder.string())) {
    return cli::misuse(fmt::format("{} is inside the folder; give --to a place outside it", to));
  }
  return salvage(flags.folder, to);
}

}  // namespace weir
