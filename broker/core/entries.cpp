#include "broker/core/entries.h"

#include <algorithm>
#include <string>

#include "broker/core/admission.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"
#include "proto/wire/text.h"

namespace weir::core {
namespace {

constexpr std::size_t usual_entry_bytes = 256;

Result<> check_key(std::string_view key) {
  if (key.empty() || key.size() > wire::max_key_bytes || !wire::is_utf8(key)) {
    return refuse(v1::INVALID_REQUEST, "{} is not a key; use 1 to {} bytes of UTF-8",
                  wire::quote(key), wire::max_key_bytes);
  }
  return {};
}

Result<> check_form(const Write& write) {
  if (write.action == Write::Action::none || (write.ttl && write.action != Write::Action::put)) {
    return refuse(v1::INVALID_REQUEST,
                  "the write of key {} needs one of put, erase and check, and only put takes a ttl",
                  wire::quote(write.key));
  }
  if (write.value.size() > wire::max_value_bytes) {
    return refuse(v1::MESSAGE_TOO_LARGE,
                  "the value of key {} is {} bytes, and the limit is {}; store less under one key",
                  wire::quote(write.key), write.value.size(), wire::max_value_bytes);
  }
  return check_duration(v1::INVALID_REQUEST, "ttl", wire::to_proto(write.ttl.value_or(Duration())),
                        {{}, wire::max_wait})
      .and_then([&](Duration) { return check_key(write.key); });
}

}  // namespace

Records::Pin Entries::pin(std::string_view bucket, std::string_view key) {
  const Bucket* found = buckets_.find(bucket);
  return found != nullptr && found->persistent() && key.size() <= wire::max_key_bytes
             ? records_.pin(keys::in_bucket(found->id(), keys::BucketPart::entry, key))
             : nullptr;
}

Records::Pin Entries::pin_value(const v1::GetEntryRequest& request) {
  const Records::Pin node = pin(request.bucket(), request.key());
  if (!node || !node->second.value ||
      keys::parse<stored::Entry>(node->first, *node->second.value).size() <=
          Bucket::most_inline_bytes) {
    return nullptr;
  }
  return records_.pin(keys::in_bucket(buckets_.find(request.bucket())->id(),
                                      keys::BucketPart::value, request.key()));
}

std::optional<stored::Entry> Entries::find(Bucket& bucket, std::string_view key) const {
  std::optional<stored::Entry> entry = bucket.find(key);
  return entry && expiry_of(*entry) > context_.now.time ? std::move(entry) : std::nullopt;
}

Result<Found> Entries::get(const v1::GetEntryRequest& request) {
  const std::string& key = request.key();
  return check_key(key)
      .and_then([&] { return buckets_.bucket(request.bucket()); })
      .and_then([&](Bucket* bucket) -> Result<Found> {
        std::optional<stored::Entry> entry = find(*bucket, key);
        if (!entry) {
          return refuse(v1::ENTRY_NOT_FOUND, "bucket {} has no key {}", wire::quote(bucket->name()),
                        wire::quote(key));
        }
        Found found{describe(key, *entry, context_.now), bucket->large_value(key, *entry)};
        found.entry.set_value(std::move(*entry->mutable_value()));
        return found;
      });
}

Result<> Entries::list(CallerId caller, const v1::ListEntriesRequest& request) {
  Checks checks(v1::INVALID_REQUEST);
  const Bucket* bucket = checks.take(buckets_.bucket(request.bucket()));
  const std::size_t size =
      checks.take(check_page_size(request.has_page_size(), request.page_size()));
  const std::string prefix = checks.text("prefix", request.prefix(), wire::max_key_bytes);
  // It is the last key of the page before.
  const std::string token = checks.text("page_token", request.page_token(), wire::max_key_bytes);
  return checks.verdict().map([&] {
    const auto record = [&](const std::string& key) {
      return keys::in_bucket(bucket->id(), keys::BucketPart::entry, key);
    };
    // No key has that byte, which is not UTF-8.
    storage::Range range{record(std::max(prefix, token + '\0')), record(prefix + '\xff'),
                         std::min(context_.budgets.chunk_bytes, size * usual_entry_bytes)};
    range.from = std::min(range.from, range.to);
    // The store has every write that has been answered.
    if (const ForEntries purpose{caller, bucket->id(), size}; bucket->persistent()) {
      context_.journal.read({.range = std::move(range)}, purpose);
    } else {
      take_page(purpose, bucket->page(range));
    }
  });
}

void Entries::take_page(const ForEntries& purpose, const storage::ReadResult& result) {
  context_.journal.start_command();
  const Bucket* bucket = buckets_.find(purpose.bucket);
  if (bucket == nullptr || bucket->name().empty()) {
    context_.journal.answer(purpose.caller,
                            wire::make_error(v1::NAME_NOT_FOUND, "the bucket was deleted"));
    return;
  }
  v1::ListEntriesResponse page;
  const std::size_t count = std::min(result.page.size(), purpose.page_size);
  for (const auto& [key, value] : std::span(result.page).first(count)) {
    if (const auto entry = keys::parse<stored::Entry>(key, value);
        expiry_of(entry) > context_.now.time) {
      *page.add_entries() = describe(keys::spot_in_bucket(key).rest, entry, context_.now);
    }
  }
  if (result.more || count < result.page.size()) {
    page.mutable_next_page_token()->assign(keys::spot_in_bucket(result.page[count - 1].key).rest);
  }
  context_.journal.depend_on(bucket->written());
  context_.journal.answer(purpose.caller, respond(std::move(page)));
}

Result<Response> Entries::watch(CallerId caller, const v1::WatchRequest& request) {
  Checks checks(v1::INVALID_REQUEST);
  checks.text("prefix", request.prefix(), wire::max_key_bytes);
  const Bucket* bucket = checks.take(buckets_.bucket(request.bucket()));
  return checks.verdict().map([&] {
    // So that a list which follows the answer shows every change that the watch will not.
    context_.journal.depend_on(bucket->written());
    buckets_.watches().add(caller, bucket->id(), request);
    return respond<v1::WatchResponse>();
  });
}

Result<> Entries::check(const Write& write) {
  const Result<Bucket*> bucket =
      check_form(write).and_then([&] { return buckets_.bucket(write.bucket); });
  if (!bucket) {
    return pass_on(bucket);
  }
  if (!write.if_revision) {
    return {};
  }
  const std::optional<stored::Entry> entry = find(**bucket, write.key);
  if (const std::uint64_t revision = entry ? entry->revision() : 0;
      revision != *write.if_revision) {
    const auto state = [](std::uint64_t number) {
      return number == 0 ? "absent" : fmt::format("at revision {}", number);
    };
    return refuse(v1::CONDITION_FAILED,
                  "key {} of bucket {} is {}, and had to be {}; read it again",
                  wire::quote(write.key), wire::quote(write.bucket), state(revision),
                  state(*write.if_revision));
  }
  return {};
}

Result<bool> Entries::rehearse(std::span<const Write> writes, bool acking) {
  named_.clear();
  bool stores = false;
  for (const Write& write : writes) {
    if (const Result<> checked = check(write); !checked) {
      return pass_on(checked);
    }
    named_.emplace_back(write.bucket, write.key);
    stores = stores ||
             (write.action != Write::Action::check && buckets_.find(write.bucket)->persistent());
  }
  std::ranges::sort(named_);
  if (const auto twice = std::ranges::adjacent_find(named_); twice != named_.end()) {
    return refuse(v1::INVALID_REQUEST,
                  "the transaction names key {} of bucket {} twice; name it once",
                  wire::quote(twice->second), wire::quote(twice->first));
  }
  return check_room(writes, acking).map([stores] { return stores; });
}

Result<> Entries::check_room(std::span<const Write> writes, bool acking) const {
  bool stores = false;
  std::int64_t growth = 0;
  for (const Write& write : writes) {
    Bucket& bucket = *buckets_.find(write.bucket);
    if (write.action == Write::Action::put && bucket.persistent()) {
      stores = true;
    } else if (write.action == Write::Action::put) {
      const std::optional<stored::Entry> old = bucket.find(write.key);
      growth +=
          std::ssize(write.value) + (old ? -std::int64_t{old->size()} : std::ssize(write.key));
    }
  }
  if (growth > 0 && !has_transient_room(context_, 0, growth)) {
    return transient_full();
  }
  return stores ? check_disk(context_, records_.uncommitted_bytes(), acking) : Result<>();
}

std::uint64_t Entries::write(std::span<const Write> writes) {
  // Each transient part must wait for the commits that any other does.
  for (const Write& write : writes) {
    static_cast<void>(buckets_.find(write.bucket)->find(write.key));
  }
  const std::uint64_t revision = buckets_.take_revision();
  for (const Write& write : writes) {
    Bucket& bucket = *buckets_.find(write.bucket);
    if (write.action == Write::Action::put) {
      buckets_.put(bucket, write, revision);
    } else if (write.action == Write::Action::erase) {
      buckets_.erase(bucket, write.key, v1::Change::ERASED, revision);
    }
  }
  return revision;
}

}  // namespace weir::core
