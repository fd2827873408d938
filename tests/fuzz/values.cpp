#include "client/cli/values.h"

#include <absl/strings/ascii.h>

#include <tuple>

#include "broker/core/id_text.h"
#include "broker/core/receipt.h"
#include "proto/wire/text.h"
#include "storage/rocksdb/format.h"
#include "storage/rocksdb/log_frame.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

auto fields_of(const core::Receipt& receipt) {
  return std::tie(receipt.epoch, receipt.queue, receipt.reference, receipt.first_id, receipt.holder,
                  receipt.turn, receipt.index, receipt.slot);
}

core::Receipt receipt_from(Input& input) {
  const auto any = [&] { return input.wild_number(); };
  return {any(),
          core::QueueId{any()},
          {any(), any()},
          {any(), any()},
          core::CallerId{any()},
          1 + (any() % (core::Receipt::turn_limit - 1)),
          static_cast<std::uint16_t>(any()),
          static_cast<std::uint16_t>(any())};
}

void check_receipt(const core::Receipt& receipt) {
  const core::EncodedReceipt encoded(receipt);
  const auto parsed = core::parse_receipt(encoded.bytes());
  require(parsed && fields_of(*parsed) == fields_of(receipt), "a receipt does not come back");
  require(encoded.bytes().starts_with(core::receipt_prefix(receipt.epoch)) &&
              !encoded.bytes().starts_with(core::receipt_prefix(receipt.epoch + 1)),
          "a receipt's start does not tell its epoch");
}

void check_ids(std::string_view text, Input& input) {
  core::IdText ids;
  for (int i = 0; i < 3; ++i) {
    const core::MessageId id{input.wild_number() >> 16, input.wild_number()};
    require(ids.of(id) == fmt::format("{:012x}{:016x}", id.epoch, id.number), "an id is misspelt");
    require(core::IdText::parse(ids.of(id)) == id, "id {} does not come back", ids.of(id));
  }
  if (const auto id = core::IdText::parse(text)) {
    require(ids.of(*id) == absl::AsciiStrToLower(std::string(text)), "{} passes for an id", text);
  }
}

void check_store_formats(std::string_view bytes, Input& input) {
  namespace rocks = storage::rocks;
  if (const auto record = rocks::decode_namespace(bytes, "it")) {
    constexpr std::size_t version_bytes = sizeof(storage::format_version);
    require(bytes.substr(version_bytes).starts_with(encode(*record).substr(version_bytes)),
            "a namespace's record does not come back");
  }
  const std::uint64_t offset = input.wild_number();
  if (const auto head = rocks::FrameHead::decode(bytes, 0)) {
    require(bytes.starts_with(head->encode(0)), "a frame's head is misread");
  }
  std::string head =
      rocks::FrameHead{input.wild_number(), 0, input.wild_number(), input.wild_number(),
                       static_cast<std::uint32_t>(input.wild_number())}
          .encode(offset);
  require(rocks::FrameHead::decode(head, offset) && !rocks::FrameHead::decode(head, offset + 1),
          "a frame's head is not valid at just its own offset");
  char& byte = input.pick(head);
  byte = static_cast<char>(byte + 1 + input.below(255));
  require(!rocks::FrameHead::decode(head, offset), "a damaged head passes");
}

void check_flag_values(std::string_view text) {
  const auto comes_back = [&](const auto& parsed, auto parse, auto format) {
    if (parsed) {
      const auto again = parse(format(*parsed));
      require(again && *again == *parsed, "{} is shown as {}, which reads otherwise", text,
              format(*parsed));
    }
  };
  const auto digits = [](std::uint64_t number) { return std::to_string(number); };
  const auto count = [](std::string_view each) { return cli::parse_count(each, 1000); };
  comes_back(cli::parse_duration(text), cli::parse_duration, cli::format_duration);
  comes_back(cli::parse_rate(text), cli::parse_rate, cli::format_rate);
  comes_back(cli::parse_size(text), cli::parse_size, digits);
  comes_back(count(text), count, digits);
  comes_back(cli::parse_header(text), cli::parse_header,
             [](const auto& header) { return header.first + "=" + header.second; });
  comes_back(cli::parse_servers(text), cli::parse_servers,
             [](const auto& servers) { return fmt::format("{}", fmt::join(servers, ",")); });
  // Only milliseconds are shown, which may take the very earliest time out of range.
  if (const auto time = cli::parse_time(text); time && *time > Timestamp::min() + Duration(1)) {
    comes_back(std::optional(std::chrono::floor<Duration>(*time)), cli::parse_time,
               cli::format_time);
  }
  require(cli::parse_past_time(text).has_value() ==
              (cli::parse_time(text) || cli::parse_duration(text)),
          "{} is taken otherwise as a past time", text);
}

void check_text(std::string_view text, Input& input) {
  const std::size_t most = input.below(40);
  const std::string cut = wire::cut_text(text, most);
  require(cut.size() <= most && wire::is_utf8(cut), "cut text is too long, or not UTF-8");
  require(wire::is_utf8(wire::quote(text)), "quoted text is not UTF-8");
  v1::Failure failure;
  failure.set_text(std::string(text));
  require(wire::is_utf8(text) == failure.ParseFromString(failure.SerializeAsString()),
          "Protobuf disagrees about what is UTF-8");
}

}  // namespace

void fuzz_values(Input input) {
  const std::string_view text = Input(input).rest();
  if (const auto receipt = core::parse_receipt(text)) {
    check_receipt(*receipt);
  }
  check_receipt(receipt_from(input));
  check_ids(text, input);
  check_store_formats(text, input);
  check_flag_values(text);
  check_text(text, input);
}

Seeds value_seeds() {
  Seeds seeds = random_seeds(100, 120);
  seeds.insert(seeds.end(),
               {"0", "250ms", "1.5h", "2d12h", "36500d", "100/s", "5/10m", "64KiB", "1.5 GB", "a=b",
                "localhost:7400, [::1]:1", "2030-01-31T10:00:00.25+01:00", "1677-09-21T00:12:44Z",
                "01a2b3c4d5e6000000000000002a", "gr\xc3\xbc\xc3\x9f \xf0\x9f\x8c\x8a",
                std::string(core::EncodedReceipt({.epoch = 7, .turn = 1}).bytes()),
                storage::rocks::encode({1, 2, 3}), storage::rocks::FrameHead{1, 2, 3}.encode(0)});
  return seeds;
}

}  // namespace weir::fuzz
