// Moves the lines "ID,TEXT" of a file of any size into a table that takes bulk writes.
//
//     SOURCE -> read -> migration.rows -> write -> TARGET
//
// The reader holds one page and the writer a few batches. What lies between waits on the broker's
// disk. Kill any of the three, and start it again with the same command.

#include <fstream>

#include "migration/table.h"
#include "program.h"

namespace {

using program::must;

constexpr const char* queue = "migration.rows";
constexpr const char* progress = "migration.progress";

weir::Client connect() {
  weir::Client client = program::connect();
  must(client.create_queue(queue));
  must(client.create_bucket(progress));
  return client;
}

/// Each page of rows is published in one transaction with the offset of the next. So the queue gets
/// each row once, with no dedup id to remember for any of them.
int read_rows(const char* path) {
  constexpr std::size_t page_rows = 5000;
  std::ifstream source(path);
  weir::Client client = connect();
  while (true) {
    const weir::Entry offset = must(client.bucket(progress).get(path))
                                   .value_or(weir::Entry{.value = "0", .revision = weir::absent});
    std::streamoff next = std::stoll(offset.value);
    source.seekg(next);
    std::vector<weir::Publication> page;
    for (std::string line; page.size() < page_rows && std::getline(source, line);) {
      next += std::ssize(line) + 1;
      page.push_back({queue, {.body = std::move(line)}});
    }
    if (source.fail() && !source.eof()) {
      fmt::print(stderr, "{} cannot be read; name a file of rows\n", path);
      return 1;
    }
    if (page.empty()) {
      program::say("reader", "every row is in the queue");
      return 0;
    }
    source.clear();

    // The condition fails if a reader that was killed still had a page on its way.
    const auto sent = client.transact({}, page,
                                      {{.bucket = progress,
                                        .key = path,
                                        .value = std::to_string(next),
                                        .if_revision = offset.revision}});
    if (!sent && sent.error().reason != "CONDITION_FAILED" && sent.error().reason != "QUEUE_FULL") {
      fmt::print(stderr, "{}\n", sent.error().message);
      return 1;
    }
  }
}

/// The ack follows the write, so a crash between them repeats rows, which an upsert absorbs. If the
/// write throws, the batch is nacked.
weir::Outcome write_batch(const Table& table, weir::Batch& batch) {
  std::vector<Row> rows;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const std::string_view text = batch[index].body();
    const unsigned id = program::number(text.substr(0, text.find(',')));
    if (id == 0 || text.size() > Table::max_row_bytes) {
      batch.settle(index, weir::reject("a row must be \"ID,TEXT\" and at most 79 bytes"));
    } else {
      rows.push_back({id, text});
    }
  }
  table.upsert(rows);
  return weir::ack();
}

int write_rows(const char* path) {
  const auto table = std::make_shared<const Table>(path);
  program::Worker worker;
  worker.subscribe(connect(), queue,
                   {.concurrency = 4, .batch = {.size = Table::max_bulk_rows}, .name = "writer"},
                   [table](weir::Batch& batch) { return write_batch(*table, batch); });
  return worker.run();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view role = argc == 3 ? argv[1] : "";
  if (role != "read" && role != "write") {
    fmt::print(stderr, "usage: weir-migration read SOURCE | write TARGET\n");
    return 2;
  }
  return role == "read" ? read_rows(argv[2]) : write_rows(argv[2]);
} catch (const std::system_error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
