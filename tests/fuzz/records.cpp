#include <google/protobuf/unknown_field_set.h>

#include "tests/fuzz/script.h"
#include "tests/fuzz/targets.h"
#include "tests/simulation/audited.h"

namespace weir::fuzz {
namespace {

using simulation::Audited;

void spoil_bytes(std::string& bytes, Input& input) {
  const std::size_t at = input.below(bytes.size() + 1);
  if (at != bytes.size() && input.percent(50)) {
    bytes[at] = static_cast<char>(bytes[at] + input.one_of({1, -1, 2, 64, 128}));
  } else {
    const std::size_t length = input.below(3);
    bytes.replace(at, length, input.text(10));
  }
}

/// Mostly leaves it well-formed Protobuf, so that it gets past the parser.
void spoil_value(std::string& value, Input& input) {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(value) || fields.empty() || input.percent(10)) {
    spoil_bytes(value, input);
    return;
  }
  const int index = static_cast<int>(input.below(fields.field_count()));
  UnknownField& field = *fields.mutable_field(index);
  if (input.percent(15)) {
    fields.DeleteSubrange(index, 1);
  } else if (input.percent(15)) {
    const int number = static_cast<int>(1 + input.below(20));
    fields.AddVarint(number, input.wild_number());
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(input.percent(50) ? input.wild_number() : field.varint() + input.below(5) - 2);
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    spoil_value(*field.mutable_length_delimited(), input);
  }
  fields.SerializeToString(&value);
}

void spoil_record(Disk& disk, Input& input) {
  auto& table = input.percent(12) ? disk.payloads : disk.records;
  std::string key = input.pick(table).first;
  std::string value = *table.at(key);
  if (input.percent(10)) {
    table.erase(key);
    return;
  }
  if (input.percent(15)) {
    spoil_bytes(key, input);
  } else if (input.percent(10)) {
    value = *input.pick(table).second;
  } else {
    spoil_value(value, input);
  }
  table[key] = std::make_shared<const std::string>(std::move(value));
}

/// Neighbours, as in a block of a table.
void lose_records(Disk& disk, Input& input) {
  auto& table = input.percent(25) ? disk.payloads : disk.records;
  auto next = std::next(table.begin(), static_cast<std::ptrdiff_t>(input.below(table.size() + 1)));
  for (std::size_t left = 1 + input.below(8); left != 0 && next != table.end(); --left) {
    next = table.erase(next);
  }
}

}  // namespace

/// Whatever is stored, the broker either works on or stops and says that it is damaged. Whatever is
/// lost, salvage leaves records on which it works.
void fuzz_records(Input input) {
  Opening opening = busy_opening();
  const bool salvaging = input.percent(30);
  for (int left = input.one_of({1, 1, 2, 3}); left != 0; --left) {
    salvaging ? lose_records(opening.disk, input) : spoil_record(opening.disk, input);
  }
  if (const Audited audited(opening.disk, true); salvaging) {
    opening.disk = audited.mended;
    for (const auto& [fault, count] : Audited(opening.disk, false).report.faults) {
      require(false, "after salvage, {}", fault);
    }
  }
  Session session(std::move(opening.disk), budgets_from(input),
                  [&](const Proto& response) { opening.composer.hear(response); });
  play(session, opening.composer, input);
  wind_down(session);
  require(!salvaging || !session.damage(), "after salvage, {}", session.damage().value_or(""));
}

}  // namespace weir::fuzz
