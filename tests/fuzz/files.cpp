#include <xxhash.h>

#include <bit>

#include "storage/rocksdb/checksum.h"
#include "storage/rocksdb/log_frame.h"
#include "storage/rocksdb/salvage/files.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

using storage::rocks::crc32c;

void put_little_endian(std::string& bytes, std::uint64_t number, int size) {
  for (; size != 0; --size, number >>= 8) {
    bytes += static_cast<char>(number);
  }
}

std::uint64_t mostly(std::uint64_t right, Input& input) {
  return input.percent(5) ? input.wild_number() : right;
}

std::string block_entry(std::string_view key, std::string_view value) {
  return fmt::format("{}{:c}{:c}{}{}", '\0', key.size(), value.size(), key, value);
}

/// Returns its handle.
std::string put_block(std::string& file, std::string block, Input& input) {
  put_little_endian(block, 0, 4);
  put_little_endian(block, mostly(1, input), 4);
  std::string handle;
  for (const std::uint64_t number : {mostly(file.size(), input), mostly(block.size(), input)}) {
    handle += fmt::format("{:c}{:c}", (number & 0x7f) | 0x80, (number >> 7) & 0x7f);
  }
  file += block + '\0';
  put_little_endian(file, XXH3_64bits(block.data(), block.size()), 4);
  return handle;
}

std::string table_file(Input& input) {
  const auto entries = [&](std::string sound) {
    return input.percent(25) ? sound += input.text(40) : sound;
  };
  const auto versions = [&] { return entries(block_entry(input.text(20), input.text(20))); };
  std::string file;
  const std::string data = put_block(file, versions(), input);
  const std::string ranges = put_block(file, versions(), input);
  const std::string properties = put_block(file, entries(""), input);
  const std::string meta = put_block(file,
                                     entries(block_entry("rocksdb.properties", properties) +
                                             block_entry("rocksdb.range_del", ranges)),
                                     input);
  std::string footer = " " + meta + put_block(file, entries(std::string(2, '\0') + data), input);
  footer.resize(53);
  return file + footer;
}

std::string blob_file(Input& input) {
  const auto masked = [](std::string_view bytes) {
    return std::rotr(crc32c(bytes), 15) + 0xa282'ead8;
  };
  std::string file(30, '\0');
  for (std::size_t blobs = input.below(4); blobs != 0; --blobs) {
    const std::string blob = "key" + std::string(input.text(30));
    std::string head;
    put_little_endian(head, mostly(3, input), 8);
    put_little_endian(head, mostly(blob.size() - 3, input), 16);
    put_little_endian(head, masked(head), 4);
    put_little_endian(head, masked(blob), 4);
    file += head + blob;
  }
  return file;
}

std::string log_file(Input& input) {
  std::string file;
  for (std::size_t frames = input.below(4); frames != 0; --frames) {
    // A sequence number and a count, and then writes.
    const std::string batch = std::string(8, 1) + std::string("\1\0\0\0", 4) += input.text(30);
    std::string frame(4 + input.below(8), '\0');
    put_little_endian(frame, mostly(batch.size(), input), 2);
    frame += static_cast<char>(input.one_of({1, 1, 2, 3, 4})) + batch;
    const storage::rocks::FrameHead head{
        .number = 1,
        .synced = mostly(input.percent(25) ? 0 : file.size(), input),
        .length = static_cast<std::uint32_t>(mostly(frame.size(), input)),
        .checksum = crc32c(frame)};
    file += head.encode(file.size()) + frame;
  }
  return file;
}

}  // namespace

/// Salvage's readers stay inside a file, even one whose checksums vouch for nonsense.
void fuzz_files(Input input) {
  const std::size_t kind = input.below(3);
  std::string file = std::array{table_file, blob_file, log_file}.at(kind)(input);
  file.replace(input.below(file.size() + 1), input.below(3), input.text(2));
  // With no room to spare, a sanitizer sees any read past the end.
  const std::vector<char> exact(file.begin(), file.end());
  const std::string_view bytes(exact.data(), exact.size());
  const auto fits = [&](std::string_view key, std::string_view value) {
    require((std::string(key) += value).size() <= bytes.size(), "more is found than is there");
  };
  const storage::rocks::Findings findings{
      [&](const storage::rocks::Version& version) { fits(version.key, version.value); }, fits,
      [](std::size_t /*from*/, std::size_t /*to*/) {}};
  read_table_file(bytes, findings);
  read_blob_file(bytes, findings);
  read_log_file(bytes, 1, 0, findings);
}

}  // namespace weir::fuzz
