#include <doctest/doctest.h>
#include <sys/fsuid.h>

#include <filesystem>
#include <map>

#include "storage/rocksdb/database.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/open.h"
#include "tests/storage/calls.h"
#include "tests/storage/contract.h"

namespace weir::test {
namespace {

using namespace storage;
using doctest::Contains;
using Path = std::filesystem::path;

std::map<Path, std::string> contents(const Path& folder) {
  std::map<Path, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path()] = read_file(entry.path());
  }
  return files;
}

doctest::String refusal(const Path& folder) {
  const auto opened = open_rocksdb(folder);
  return opened ? "it was opened" : opened.error().message.c_str();
}

TEST_CASE("a missing folder is made, with its parents") {
  const Scratch scratch;
  Owner(*must(open_rocksdb(scratch / "a/b/data/"))).put("key", "value");
  CHECK(Owner(*must(open_rocksdb(scratch / "a/b/data"))).get("key") == "value");
}

TEST_CASE("the root of a fresh volume counts as empty") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch / "lost+found");
  CHECK(open_rocksdb(scratch.path()));
  CHECK(exists(scratch / "lost+found"));
}

TEST_CASE("a folder in use is refused, and its user carries on") {
  const Scratch scratch;
  const auto store = open_store(scratch);
  CHECK(refusal(scratch.path()) == Contains((scratch.path().string() + " is in use").c_str()));
  CHECK(refusal(scratch.path()) == Contains("is in use"));
  CHECK(Owner(*store).commit(putting("key", "value")));
}

TEST_CASE("somebody else's folder is refused untouched") {
  const Scratch scratch;
  write_file(scratch / "000001.log", "not ours");
  const auto before = contents(scratch.path());
  CHECK(refusal(scratch.path()) == Contains("is not a Weir data folder: it holds 000001.log"));
  CHECK(contents(scratch.path()) == before);
}

TEST_CASE("a file in the folder's place is refused") {
  const Scratch scratch;
  write_file(scratch / "file", "text");
  CHECK(refusal(scratch / "file") == Contains("file cannot be opened: Not a directory"));
  CHECK(refusal(scratch / "file/data") == Contains("data cannot be made: Not a directory"));
}

TEST_CASE("a folder that cannot be written to is refused") {
  const Scratch scratch;
  permissions(scratch.path(), std::filesystem::perms{0555});
  // Root may write anywhere, so this thread meets the folder as nobody. For others it does nothing.
  const int user = setfsuid(65534);
  const auto existing = refusal(scratch.path());
  const auto missing = refusal(scratch / "data");
  setfsuid(user);
  CHECK(existing == Contains("is not writable: Permission denied"));
  CHECK(missing == Contains("cannot be made: Permission denied"));
}

TEST_CASE("a folder of a newer format is refused untouched") {
  const Scratch scratch;
  Owner(*open_store(scratch)).put("key", "value");
  write_file(scratch / "WEIR", "Weir data folder, format 2\n");
  const auto before = contents(scratch.path());
  CHECK(refusal(scratch.path()) == Contains("has format 2"));
  CHECK((contents(scratch.path()) == before));
}

TEST_CASE("one namespace of a newer format has the whole store refused untouched") {
  const Scratch scratch;
  open_store(scratch);
  const std::string newer("\0\0\0\2 and fields yet to come", 27);
  {
    rocks::Database database(scratch.path(), *rocksdb::Env::Default());
    const auto batch = putting("newer", newer);
    const rocks::Database::Part part{rocks::catalogue_id, &batch};
    REQUIRE(database.ensure_open());
    REQUIRE(database.write({&part, 1}));
  }
  const auto store = open_store(scratch);
  const auto refused = acquire(*store, "newer");
  REQUIRE(failed_as(refused, Failure::Kind::foreign));
  CHECK(doctest::String(refused.error().message.c_str()) == Contains("has format 2"));
  CHECK(Owner(*store, Ownership{rocks::catalogue_id}).get("newer") == newer);
  // Its id and epoch are unknown, so no other can safely be handed out.
  CHECK(failed_as(acquire(*store, "other"), Failure::Kind::foreign));
  CHECK(list(*store) == std::vector<std::string>{"newer"});
}

}  // namespace
}  // namespace weir::test
