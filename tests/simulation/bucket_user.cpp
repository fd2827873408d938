#include "tests/simulation/actors.h"

namespace weir::simulation {

void BucketUser::act() {
  Random& random = stage_.random;
  const std::uint64_t move = random.below(100);
  if (move < 4 || stage_.world.state().buckets.empty()) {
    create();
  } else if (move < 5) {
    remove(stage_.some_bucket());
  } else if (move < 9) {
    v1::GetBucketRequest request;
    request.set_name(stage_.some_bucket());
    stage_.world.open_and_send(request);
  } else if (move < 14) {
    watch();
  } else if (move < 26) {
    list();
  } else if (move < 50 || !transactor_.tend()) {
    v1::GetEntryRequest request;
    request.set_bucket(stage_.some_bucket());
    request.set_key(stage_.some_key());
    stage_.world.open_and_send(request);
  } else {
    transactor_.write();
  }
}

void BucketUser::delete_all() {
  for (const auto& [name, bucket] : std::map(stage_.world.state().buckets)) {
    remove(name);
  }
}

void BucketUser::create() {
  Random& random = stage_.random;
  v1::CreateBucketRequest request;
  request.set_name(stage_.some_bucket());
  if (random.percent(30)) {
    request.mutable_settings()->set_transient(true);
  }
  if (random.percent(25)) {
    *request.mutable_settings()->mutable_ttl() = wire::to_proto(tick * random.one_of({2, 30}));
  }
  stage_.world.open_and_send(request);
}

void BucketUser::remove(const std::string& name) {
  v1::DeleteBucketRequest request;
  request.set_name(name);
  stage_.world.open_and_send(request);
}

void BucketUser::list() {
  Random& random = stage_.random;
  std::string token;
  if (listing_ && !listing_->ended && !listing_->inbox.empty()) {
    token = response<v1::ListEntriesResponse>(listing_->inbox.front()).next_page_token();
  }
  if (token.empty()) {
    list_.set_bucket(stage_.some_bucket());
    list_.set_prefix(random.one_of({"", "", "x", "x/"}));
    list_.set_page_size(random.one_of({1, 2, 100}));
  }
  list_.set_page_token(token);
  listing_ = stage_.world.open_and_send(list_);
}

void BucketUser::watch() {
  Random& random = stage_.random;
  if (watching_ && !watching_->ended) {
    if (random.percent(20)) {
      stage_.world.send(*std::exchange(watching_, {}), core::Leave());
    }
    return;
  }
  v1::WatchRequest request;
  request.set_bucket(stage_.some_bucket());
  request.set_prefix(random.one_of({"", "", "x"}));
  request.set_keys_only(random.percent(30));
  watching_ = stage_.world.open_and_send(request);
}

}  // namespace weir::simulation
