#include "tests/fuzz/composer.h"

#include <algorithm>
#include <set>

#include "tests/fuzz/session.h"

namespace weir::fuzz {
namespace {

using google::protobuf::FieldDescriptor;

std::string_view kind_of_text(const FieldDescriptor* field) {
  static const std::map<std::string_view, std::string_view> kinds{
      {"acks", "receipt"},         {"next_page_token", "page_token"},
      {"name", "queue"},           {"dead_letter", "queue"},
      {"unrouted_queue", "queue"}, {"source", "destination"},
      {"reply_to", "destination"}, {"put", "body"}};
  const std::string_view owner = field->containing_type()->name();
  const std::string_view name = field->name();
  const auto owned_by = [&](const char* word) { return owner.find(word) != owner.npos; };
  if (name == "id" && (owned_by("Job") || owned_by("Producer"))) {
    return owned_by("Job") ? "job_id" : "word";
  }
  if (name == "name" && owned_by("Bucket")) {
    return "bucket";
  }
  if (name == "name" && (owned_by("Topic") || owned_by("Circuit") || owned_by("Schedule"))) {
    return owned_by("Topic") ? "topic" : "word";
  }
  return kinds.contains(name) ? kinds.at(name) : name;
}

/// In percent.
std::size_t chance_of(const FieldDescriptor* field) {
  static const std::set<std::string_view> needed{
      "acks",   "action",  "binding",  "body",       "destination", "force",   "id",
      "key",    "message", "messages", "name",       "queue",       "receipt", "settings",
      "start",  "source",  "topic",    "settlement", "settlements", "value",   "prefetch",
      "bucket", "write",   "put",      "calls",      "transact",    "cron"};
  static const std::set<std::string_view> telling{
      "message_group", "max_messages", "page_size", "batch", "by_group", "size",
      "writes",        "if_revision",  "interval",  "ask",   "get_entry"};
  if (field->containing_type() == v1::Filter::descriptor() ||
      field->full_name() == "weir.v1.Settlement.acks") {
    return 15;
  }
  if (field->full_name() == "weir.v1.TransactRequest.acks") {
    return 60;
  }
  if (needed.contains(field->name())) {
    return 97;
  }
  return telling.contains(field->name()) ? 35 : 13;
}

std::uint64_t number_from(Input& input) {
  return input.percent(12) ? input.wild_number() : input.one_of({1, 0, 2, 3, 5, 10, 100, 1000});
}

template <typename Time>
void fill_time(Time& time, core::Duration base, Input& input) {
  const std::chrono::milliseconds usual(
      input.one_of({1000, 0, 1, 100, 250, 5000, 60'000, 3'600'000, 86'400'000}));
  const auto parts = wire::to_proto(base + usual);
  time.set_seconds(input.percent(6) ? static_cast<std::int64_t>(input.wild_number())
                                    : parts.seconds());
  time.set_nanos(input.percent(4) ? static_cast<std::int32_t>(input.wild_number()) : parts.nanos());
}

}  // namespace

Composer::Composer()
    : texts_{{"word", {"x", "y", "z"}},
             {"job_id", {"x", "y"}},
             {"queue", {"d", "c.dead", "a.dead", "fast", "c", "b", "a"}},
             {"topic", {"d", "news", "news"}},
             {"destination", {"d", "a.dead", "news", "fast", "c", "b", "a"}},
             {"bucket", {"c", "fast", "b", "a", "a"}},
             {"prefix", {"", "x"}},
             {"cron", {"0 0 30 2 *", "@daily", "0 0 29 2 *", "30 2 * * *", "* * * * *"}},
             {"time_zone", {"Nowhere", "UTC", "Europe/Berlin"}},
             {"routing_key", {"", "#", "x.*", "x.y", "x"}},
             {"where", {"x=y", "x!=z", "y exists", "z in (x, y)", "x<1"}},
             {"body", {std::string(20'000, 'x'), std::string(300, 'x'), "", "x", "y", "z"}},
             {"receipt", {""}},
             {"id", {""}},
             {"page_token", {""}}} {}

void Composer::fill(Proto& request, Input& input) const {
  const auto* type = request.GetDescriptor();
  if (type == google::protobuf::Duration::descriptor()) {
    fill_time(static_cast<google::protobuf::Duration&>(request), {}, input);
  } else if (type == google::protobuf::Timestamp::descriptor()) {
    fill_time(static_cast<google::protobuf::Timestamp&>(request), dawn.time_since_epoch(), input);
  } else {
    for (int i = 0; i < type->field_count(); ++i) {
      const Field* field = type->field(i);
      if (field->name() == "namespace" || !input.percent(chance_of(field))) {
        continue;
      }
      for (int left = field->is_repeated() ? input.one_of({1, 1, 2, 3, 6}) : 1; left != 0; --left) {
        add(request, field, input);
      }
    }
  }
}

void Composer::add(Proto& request, const Field* field, Input& input) const {
  const auto& fields = *request.GetReflection();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      fill(field->is_repeated() ? *fields.AddMessage(&request, field)
                                : *fields.MutableMessage(&request, field),
           input);
      break;
    case Field::CPPTYPE_STRING:
      if (field->is_repeated()) {
        fields.AddString(&request, field, text_for(field, input));
      } else {
        fields.SetString(&request, field, text_for(field, input));
      }
      break;
    case Field::CPPTYPE_ENUM:
      fields.SetEnumValue(
          &request, field,
          static_cast<int>(input.percent(4)
                               ? input.wild_number()
                               : 1 + input.below(field->enum_type()->value_count() - 1)));
      break;
    case Field::CPPTYPE_BOOL:
      fields.SetBool(&request, field, !input.percent(20));
      break;
    case Field::CPPTYPE_UINT32:
      fields.SetUInt32(&request, field, static_cast<std::uint32_t>(number_from(input)));
      break;
    default:
      fields.SetUInt64(&request, field,
                       field->name() == "if_revision" && input.percent(80) ? input.pick(revisions_)
                                                                           : number_from(input));
  }
}

std::string Composer::text_for(const Field* field, Input& input) const {
  const auto found = texts_.find(kind_of_text(field));
  const std::vector<std::string>& known = found == texts_.end() ? texts_.at("word") : found->second;
  const std::size_t back =
      input.below(input.percent(25) ? known.size() : std::min<std::size_t>(known.size(), 5));
  std::string text = known[known.size() - 1 - back];
  if (input.percent(4)) {
    const std::size_t at = input.below(text.size() + 1);
    const std::string_view other = input.text(4);
    text.replace(at, other.size(), other);
  } else if (input.percent(2)) {
    text.resize(input.one_of({0, 122, 127, 128, 1024, 1025, 5000}), 'x');
  }
  return text;
}

void Composer::hear(const Proto& response) {
  const auto& fields = *response.GetReflection();
  std::vector<const Field*> present;
  fields.ListFields(response, &present);
  for (const Field* field : present) {
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE && field->is_repeated()) {
      for (int i = 0; i < fields.FieldSize(response, field); ++i) {
        hear(fields.GetRepeatedMessage(response, field, i));
      }
    } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      hear(fields.GetMessage(response, field));
    } else if (field->name() == "revision") {
      revisions_.push_back(fields.GetUInt64(response, field));
    } else if (field->cpp_type() == Field::CPPTYPE_STRING && !field->is_repeated()) {
      const auto known = texts_.find(kind_of_text(field));
      const std::string text = fields.GetString(response, field);
      if (known != texts_.end() && std::ranges::count(known->second, text) == 0) {
        known->second.push_back(text);
      }
    }
  }
}

}  // namespace weir::fuzz
