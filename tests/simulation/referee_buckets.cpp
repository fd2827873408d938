// The part of `Referee` that judges reads of buckets.

#include <algorithm>

#include "tests/simulation/bucket.h"
#include "tests/simulation/referee.h"

namespace weir::simulation {
namespace {

Revision needs_of_all(const Bucket& bucket, const State& state) {
  Revision needs = state.definitions;
  for (const auto& [key, entry] : bucket.entries) {
    needs = std::max(needs, entry.needs);
  }
  return needs;
}

}  // namespace

const Bucket* Referee::need_bucket(CallerId caller, const std::string& name) {
  if (model.state.buckets.contains(name)) {
    return &model.state.buckets.at(name);
  }
  expect_error(caller, v1::NAME_NOT_FOUND);
  return nullptr;
}

void Referee::apply(CallerId caller, const v1::GetBucketRequest& request) {
  if (const Bucket* bucket = need_bucket(caller, request.name())) {
    const auto check = [bucket = *bucket, watchers = model.watchers_of(request.name()),
                        now = now_](const core::Reply& reply) {
      check_bucket(response<v1::Bucket>(reply), bucket, watchers, {now, now.time});
    };
    pending_[caller].push_back({check, needs_of_all(*bucket, model.state)});
  }
}

void Referee::apply(CallerId caller, const v1::GetEntryRequest& request) {
  const Bucket* bucket = need_bucket(caller, request.bucket());
  if (bucket == nullptr) {
    return;
  }
  const Entry entry = bucket->find(request.key());
  if (!entry.lives(now_.time)) {
    expect_error(caller, v1::ENTRY_NOT_FOUND, entry.needs);
    return;
  }
  const auto check = [this, entry, now = now_](const core::Reply& reply) {
    check_found(reply, entry, now);
    trace_.reach(std::get<core::Found>(reply).large_value ? "large value got" : "small value got");
  };
  if (entry.needs > durable_.revision) {
    trace_.reach("get waits for a commit");
  }
  pending_[caller].push_back({check, std::max(entry.needs, model.state.definitions)});
}

void Referee::apply(CallerId caller, const v1::ListEntriesRequest& request) {
  const std::string& name = request.bucket();
  const Bucket* bucket = need_bucket(caller, name);
  if (bucket == nullptr) {
    return;
  }
  const auto in = [name, number = bucket->number](const State& state) {
    const auto found = state.buckets.find(name);
    return found != state.buckets.end() && found->second.number == number
               ? std::optional(found->second)
               : std::nullopt;
  };
  // A write that has yet to be answered need not show.
  const Bucket before = bucket->settings.transient() ? *bucket : in(durable_).value_or(Bucket());
  const auto check = [this, request, before, in, start = now_](const core::Reply& reply) {
    const std::optional<Bucket> after = in(model.state);
    if (const auto* error = std::get_if<v1::Error>(&reply)) {
      require(!after && error->reason() == v1::NAME_NOT_FOUND, "a list is wrongly refused");
      return;
    }
    const auto& page = response<v1::ListEntriesResponse>(reply);
    for (const v1::Entry& told : page.entries()) {
      require(model.needs_of_write(told.revision()) <= durable_.revision,
              "a list shows key {} before its commit", told.key());
    }
    if (after) {
      check_page(page, request, before, *after, {start, now_.time});
      trace_.reach(request.page_token().empty() ? "first page of keys" : "later page of keys");
    }
  };
  pending_[caller].push_back({check, model.state.definitions, true});
}

void Referee::apply(CallerId caller, const v1::WatchRequest& request) {
  if (const Bucket* bucket = need_bucket(caller, request.bucket())) {
    // A list that follows must show every write that the watch will not.
    model.watchers.emplace(caller, Watcher(request, *bucket, now_.time));
    pending_[caller].push_back({require_reply<core::Response>, needs_of_all(*bucket, model.state)});
  }
}

}  // namespace weir::simulation
