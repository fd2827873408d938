#include "tests/fuzz/script.h"

#include <array>

#include "broker/core/bucket.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr core::Budgets tight{.cache_bytes = 1000,
                              .window_bytes = 1000,
                              .read_ahead_bytes = 1,
                              .page_bytes = 200,
                              .chunk_messages = 4,
                              .step_messages = 3,
                              .producers = 1};

/// Null if it has no response.
template <typename Response = Proto>
const Response* answer_to(Session& session, std::string_view method, const Proto& request) {
  Session::Call& call = session.start(method_named(method));
  call.send(request);
  session.rest();
  return static_cast<const Response*>(call.response());
}

template <typename Request>
void delete_named(Session& session, std::string_view method, const std::string& name) {
  Request request;
  request.set_name(name);
  require(answer_to(session, method, request) != nullptr || session.damage(), "{} refuses {}",
          method, name);
}

/// Null once that list is empty, or the broker has stopped.
template <typename Page, typename Item>
const Item* first_listed(Session& session, std::string_view method,
                         const google::protobuf::RepeatedPtrField<Item>& (Page::*items)() const) {
  const auto* page = static_cast<const Page*>(session.ask(method, "page_size: 1"));
  return page == nullptr || (page->*items)().empty() ? nullptr : &(page->*items)()[0];
}

void read_entries(Session& session, const std::string& bucket) {
  v1::ListEntriesRequest list;
  list.set_bucket(bucket);
  v1::GetEntryRequest get;
  get.set_bucket(bucket);
  while (const auto* page = answer_to<v1::ListEntriesResponse>(session, "ListEntries", list)) {
    for (const v1::Entry& listed : page->entries()) {
      get.set_key(listed.key());
      const auto* entry = answer_to<v1::Entry>(session, "GetEntry", get);
      require(entry == nullptr || entry->value().size() == listed.size(),
              "a value of bucket {} is not of the size that is listed", bucket);
    }
    if (page->next_page_token().empty()) {
      break;
    }
    list.set_page_token(page->next_page_token());
  }
}

/// Receives from the queue and settles all that came, unless the broker has stopped.
void take_and_settle(Session& session, const std::string& queue, int most, v1::Action action) {
  const Proto* got =
      session.ask("Receive", fmt::format("queue: '{}' max_messages: {} wait {{}}", queue, most));
  if (got == nullptr) {
    return;
  }
  v1::SettleBatchRequest request;
  for (const auto& delivery : static_cast<const v1::ReceiveResponse*>(got)->deliveries()) {
    v1::Settlement& settlement = *request.add_settlements();
    settlement.set_receipt(delivery.receipt());
    settlement.set_action(action);
  }
  answer_to(session, "SettleBatch", request);
}

Opening make_busy_opening() {
  Opening opening;
  Session session({}, tight, [&](const Proto& response) { opening.composer.hear(response); });
  const auto ask = [&](std::string_view method, const std::string& request) {
    require(session.ask(method, request) != nullptr, "{} refuses {}", method, request);
  };
  session.step_wall(1s);
  ask("CreateQueue", "name: 'a' settings { backoff { seconds: 60 } }");
  ask("CreateQueue", "name: 'b' settings { ttl { seconds: 600 } breaker { circuit: 'x' } }");
  ask("CreateQueue", "name: 'c' settings { on_dead_letter: HOLD_GROUP }");
  ask("CreateQueue", "name: 'fast' settings { transient: true }");
  ask("CreateTopic", "name: 'news' settings { unrouted_queue: 'c' }");
  ask("Bind", "topic: 'news' binding { queue: 'a' routing_key: '#' }");
  ask("Bind", "topic: 'news' binding { queue: 'b' where: 'x!=y' }");
  ask("ForceCircuit", "name: 'y' force: OPEN");
  ask("PublishBatch", R"(destination: 'news' producer { id: 'x' }
      messages { body: '1' } messages { body: '2' headers { key: 'x' value: 'z' } }
      messages { body: '3' priority: 5 } messages { body: '4' dedup_id: 'x' })");
  ask("PublishBatch", R"(destination: 'a' producer { id: 'y' }
      messages { body: '5' delay { seconds: 30 } } messages { body: '6' ttl { seconds: 90 } })");
  for (const char* queue : {"a", "c"}) {
    ask("PublishBatch", fmt::format(R"(destination: '{}'
        messages {{ message_group: 'x' }} messages {{ message_group: 'x' }}
        messages {{ message_group: 'y' }} messages {{ message_group: 'x' }})",
                                    queue));
  }
  take_and_settle(session, "a", 3, v1::REJECT);
  take_and_settle(session, "a", 10, v1::NACK);
  take_and_settle(session, "c", 1, v1::REJECT);
  ask("Receive", "queue: 'c' max_messages: 5");
  ask("Redrive", "queue: 'a.dead' rate { count: 1 period { seconds: 60 } }");
  ask("Receive", "queue: 'b' max_messages: 2");
  ask("CreateBucket", "name: 'a'");
  ask("CreateBucket", "name: 'b' settings { ttl { seconds: 60 } }");
  ask("CreateBucket", "name: 'fast' settings { transient: true }");
  ask("Transact", fmt::format(R"(producer {{ id: 'z' }}
      writes {{ bucket: 'a' key: 'x' put: '1' }} writes {{ bucket: 'a' key: 'y' put: '{0}' }}
      writes {{ bucket: 'a' key: 'z' put: '2' ttl {{ seconds: 600 }} }}
      writes {{ bucket: 'b' key: 'x' put: '{0}' }})",
                              std::string(core::Bucket::most_inline_bytes + 1, 'v')));
  ask("CreateSchedule",
      "name: 'x' settings { destination: 'news' cron: '30 2 * * *' time_zone: 'Europe/Berlin' }");
  ask("CreateSchedule",
      "name: 'y' settings { destination: 'b' interval { seconds: 60 } message { body: '7' } }");
  opening.disk = session.store().disk();
  return opening;
}

void start_call(Session& session, const Composer& composer, Input& input) {
  static constexpr std::array usual{"PublishBatch", "PublishBatch", "Receive",
                                    "SettleBatch",  "SettleBatch",  "Subscribe",
                                    "Transact",     "WriteEntry",   "Multiplex"};
  const Method& method =
      input.percent(45) ? *input.pick(all_methods()) : method_named(input.pick(usual));
  const auto request = make_proto(method.input_type());
  composer.fill(*request, input);
  if (auto* first = dynamic_cast<v1::SubscribeRequest*>(request.get())) {
    first->clear_settlements();
  }
  session.start(method).send(*request);
}

void continue_call(Session& session, const Composer& composer, Input& input) {
  const std::vector<Session::Call*> open = session.open_calls();
  if (open.empty()) {
    return;
  }
  Session::Call& call = *input.pick(open);
  if (!call.method().client_streaming() || input.percent(25)) {
    call.hang_up(call.method().client_streaming() && input.percent(50));
    return;
  }
  const auto request = make_proto(call.method().input_type());
  composer.fill(*request, input);
  if (auto* later = dynamic_cast<v1::SubscribeRequest*>(request.get())) {
    later->clear_start();
  }
  call.send(*request);
}

/// By chance alone, a reply would hardly ever find its request.
void ask_and_reply(Session& session, const Composer& composer, Input& input) {
  v1::AskRequest ask;
  composer.fill(ask, input);
  session.start(method_named("Ask")).send(ask);
  v1::ReceiveRequest receive;
  receive.set_queue(input.percent(70) ? ask.destination() : "a");
  receive.set_max_messages(10);
  receive.mutable_wait();
  const auto* got = answer_to<v1::ReceiveResponse>(session, "Receive", receive);
  v1::TransactRequest replies;
  for (int i = 0; got != nullptr && i < got->deliveries_size(); ++i) {
    if (const v1::Delivery& each = got->deliveries(i); !each.message().reply_to().empty()) {
      replies.add_acks(each.receipt());
      v1::Publication& reply = *replies.add_publishes();
      reply.set_destination(each.message().reply_to());
      composer.fill(*reply.mutable_message(), input);
    }
  }
  session.start(method_named("Transact")).send(replies);
}

void make_trouble(Session& session, Input& input) {
  switch (input.below(4)) {
    case 0:
      session.restart();
      break;
    case 1:
      session.store().fail_something();
      break;
    case 2:
      session.step_wall(input.one_of<core::Duration>({1s, -1s, 48h, -48h}));
      break;
    default:
      session.store().space_low = input.percent(30);
  }
}

}  // namespace

const Opening& busy_opening() {
  static const Opening opening = make_busy_opening();
  return opening;
}

core::Budgets budgets_from(Input& input) {
  core::Budgets budgets = input.percent(30) ? core::Budgets() : tight;
  if (input.percent(20)) {
    budgets.transient_bytes = budgets.temporary_bytes = budgets.uncommitted_bytes = 2000;
    budgets.groups = budgets.idle_breakers = 2;
    budgets.frame_bytes = 400;
  }
  return budgets;
}

void play(Session& session, const Composer& composer, Input& input) {
  while (!input.empty() && !session.damage()) {
    if (input.percent(6)) {
      make_trouble(session, input);
    } else if (input.percent(15)) {
      session.pass(input.one_of<core::Duration>({1ms, 100ms, 1s, 2s, 31s, 61s, 11min, 25h, 9000h}));
    } else if (input.percent(20)) {
      continue_call(session, composer, input);
    } else if (input.percent(6)) {
      ask_and_reply(session, composer, input);
    } else {
      start_call(session, composer, input);
    }
    if (input.percent(30)) {
      session.work(input.below(6));
    } else {
      session.rest();
    }
  }
}

void wind_down(Session& session) {
  session.store().space_low = false;
  session.restart();
  session.pass(2min);
  while (const auto* schedule =
             first_listed(session, "ListSchedules", &v1::ListSchedulesResponse::schedules)) {
    delete_named<v1::DeleteScheduleRequest>(session, "DeleteSchedule", schedule->name());
  }
  while (const auto* bucket =
             first_listed(session, "ListBuckets", &v1::ListBucketsResponse::buckets)) {
    read_entries(session, bucket->name());
    delete_named<v1::DeleteBucketRequest>(session, "DeleteBucket", bucket->name());
  }
  // Taking from a queue can make its dead-letter queue, so the list is asked for each time.
  while (const auto* queue = first_listed(session, "ListQueues", &v1::ListQueuesResponse::queues)) {
    for (const v1::Action action : {v1::ACK, v1::NACK, v1::ACK}) {
      take_and_settle(session, queue->name(), 3, action);
    }
    delete_named<v1::DeleteQueueRequest>(session, "DeleteQueue", queue->name());
  }
}

}  // namespace weir::fuzz
