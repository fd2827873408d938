#include "weir/bucket.h"

#include <utility>

#include "client/src/asking.h"
#include "client/src/durations.h"
#include "client/src/encoding.h"
#include "client/src/errors.h"
#include "client/src/transact.h"
#include "weir/client.h"
#include "weir/v1/broker.pb.h"

namespace weir {
namespace detail {
namespace {

Result<Transacted> write_one(Session& session, const WriteView& write) {
  TransactionParts parts{.writes = 1};
  append_write(parts.encoded, v1::TransactRequest::kWritesFieldNumber, write);
  return transact(session, std::move(parts));
}

}  // namespace

BucketInfo from_proto(const v1::Bucket& bucket) {
  return {bucket.name(),
          {bucket.settings().transient(), from_proto(bucket.settings().ttl())},
          bucket.entries(),
          bucket.bytes(),
          bucket.watchers()};
}

Entry from_proto(v1::Entry entry) {
  return {std::move(*entry.mutable_key()), std::move(*entry.mutable_value()), entry.revision(),
          present_if(entry.has_expire_time(), from_proto(entry.expire_time())), entry.size()};
}

}  // namespace detail

Result<BucketInfo> Client::create_bucket(std::string_view name, const BucketSettings& settings) {
  auto request = detail::named<v1::CreateBucketRequest>(name);
  if (settings.transient) {
    request.mutable_settings()->set_transient(*settings.transient);
  }
  if (settings.ttl) {
    *request.mutable_settings()->mutable_ttl() = detail::to_proto(*settings.ttl);
  }
  return detail::describe<BucketInfo, v1::Bucket>(
      ask(*session_, "Buckets/CreateBucket", std::move(request)));
}

Result<BucketInfo> Client::get_bucket(std::string_view name) {
  return detail::describe<BucketInfo, v1::Bucket>(
      ask(*session_, "Buckets/GetBucket", detail::named<v1::GetBucketRequest>(name)));
}

Result<std::vector<BucketInfo>> Client::list_buckets() {
  return detail::list<BucketInfo, v1::ListBucketsRequest, v1::ListBucketsResponse>(
      *session_, "Buckets/ListBuckets",
      [](const auto& page) -> const auto& { return page.buckets(); });
}

Result<> Client::delete_bucket(std::string_view name) {
  return done(ask(*session_, "Buckets/DeleteBucket", detail::named<v1::DeleteBucketRequest>(name),
                  detail::Effect::removal));
}

Bucket Client::bucket(std::string_view name) const {
  return {session_, name};
}

Bucket::Bucket(std::shared_ptr<detail::Session> session, std::string_view name)
    : session_(std::move(session)), name_(name) {}

Result<std::optional<Entry>> Bucket::get(std::string_view key) const {
  v1::GetEntryRequest request;
  request.set_bucket(name_);
  request.mutable_key()->assign(key);
  const detail::Time start = detail::Clock::now();
  // A transaction that waits for a full queue must not fail the read.
  session_->pending_writes()->await(detail::hash_of_key(name_, key),
                                    start + session_->timeout() / 2);
  auto entry = detail::parse<v1::Entry>(
      call(*session_, detail::Multiplexed::get_entry, request, start + session_->timeout()));
  if (entry) {
    return detail::from_proto(*std::move(entry));
  }
  if (detail::has_reason(entry.error(), v1::ENTRY_NOT_FOUND)) {
    return std::nullopt;
  }
  return tl::unexpected(entry.error());
}

Result<std::uint64_t> Bucket::put(std::string_view key, std::string_view value,
                                  const PutOptions& options) const {
  const auto written =
      detail::write_one(*session_, {name_, key, Write::Action::put, value, options});
  if (!written) {
    return tl::unexpected(written.error());
  }
  return written->revision;
}

Result<> Bucket::erase(std::string_view key, std::optional<std::uint64_t> if_revision) const {
  const auto written =
      detail::write_one(*session_, {name_, key, Write::Action::erase, {}, {if_revision}});
  return written ? Result<>() : tl::unexpected(written.error());
}

Result<EntryPage> Bucket::list(const ListOptions& options) const {
  v1::ListEntriesRequest request;
  request.set_bucket(name_);
  request.set_prefix(options.prefix);
  request.set_page_size(options.page_size);
  request.set_page_token(options.page_token);
  auto response = detail::parse<v1::ListEntriesResponse>(
      ask(*session_, "Buckets/ListEntries", std::move(request)));
  if (!response) {
    return tl::unexpected(response.error());
  }
  EntryPage page{.next_page_token = response->next_page_token()};
  for (v1::Entry& entry : *response->mutable_entries()) {
    page.entries.push_back(detail::from_proto(std::move(entry)));
  }
  return page;
}

}  // namespace weir
