#include <fmt/core.h>

#include <algorithm>

#include "client/cli/json_fields.h"
#include "client/cli/layout.h"
#include "client/cli/names.h"
#include "client/cli/output.h"
#include "client/cli/render.h"

namespace weir::cli {
namespace {

Json describe_bucket(const BucketInfo& bucket) {
  return {{"name", bucket.name},
          {"entries", bucket.entries},
          {"bytes", bucket.bytes},
          {"watchers", bucket.watchers},
          {"transient", bucket.settings.transient.value_or(false)},
          {"ttl", describe_ttl(bucket.settings.ttl)}};
}

Json describe_entry(const Entry& entry, bool with_value) {
  Json object{{"key", entry.key}, {"revision", entry.revision}, {"size", entry.size}};
  add_unless_null(object, "expire_time", or_null(entry.expire_time));
  if (with_value) {
    add_bytes(object, "value", entry.value);
  }
  return object;
}

}  // namespace

std::string render(const BucketInfo& bucket, bool json) {
  return render_fields(describe_bucket(bucket), json);
}

std::string render(const std::vector<BucketInfo>& buckets, bool json) {
  std::vector<Json> rows(buckets.size());
  std::ranges::transform(buckets, rows.begin(), describe_bucket);
  return render_rows(rows, {"name", "entries", "bytes", "watchers", "transient", "ttl"}, json);
}

std::string render(const Entry& entry, bool json) {
  return json ? json_line(describe_entry(entry, true)) : verbatim(entry.value);
}

std::string render(const EntryPage& page, bool json) {
  std::string text;
  for (const Entry& entry : page.entries) {
    append_line(text, json ? dump(describe_entry(entry, false)) : cell(entry.key));
  }
  return text;
}

std::string render(const Change& change, bool with_value, bool json) {
  const Entry& entry = change.entry;
  const bool put = change.kind == Change::Kind::put;
  if (json) {
    Json object{{"kind", name_of(change.kind)}, {"key", entry.key}, {"revision", entry.revision}};
    if (put) {
      object.update(describe_entry(entry, with_value));
    }
    return json_line(object);
  }
  std::string text;
  append_line(text, fmt::format("{} {}{}", name_of(change.kind), cell(entry.key),
                                put && with_value ? " " + cell(entry.value) : ""));
  return text;
}

}  // namespace weir::cli
