#include "tests/fuzz/session.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <utility>

#include "proto/wire/text.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

std::string bytes_of(rpc::Encoded frame) {
  for (auto loan = frame.loans.rbegin(); loan != frame.loans.rend(); ++loan) {
    frame.bytes.insert(loan->at, loan->message);
  }
  return std::move(frame.bytes);
}

}  // namespace

const std::vector<const Method*>& all_methods() {
  static const auto all = [] {
    std::vector<const Method*> found;
    for (const auto* type : {v1::PublishRequest::descriptor(), v1::Queue::descriptor(),
                             v1::Bucket::descriptor(), v1::Schedule::descriptor()}) {
      const auto* service = type->file()->service(0);
      for (int i = 0; i < service->method_count(); ++i) {
        found.push_back(service->method(i));
      }
    }
    return found;
  }();
  return all;
}

const Method& method_named(std::string_view name) {
  const auto found = std::ranges::find(all_methods(), name, &Method::name);
  require(found != all_methods().end(), "there is no method {}", name);
  return **found;
}

std::unique_ptr<Proto> make_proto(const google::protobuf::Descriptor* type) {
  return std::unique_ptr<Proto>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

Session::Call::Call(Session& session, const Method& method)
    : session_(session),
      method_(method),
      codec_(rpc::codec_for(method.name())),
      id_(session.space_->attach(*this)) {}

void Session::Call::send(const Proto& request) {
  send(request.SerializeAsString());
}

void Session::Call::send(std::string_view bytes) {
  wire::Frame frame({bytes}, nullptr);
  const auto decoded = (std::exchange(started_, true) ? codec_.decode_later : codec_.decode)(frame);
  if (decoded && method_.name() == "Multiplex") {
    for (const rpc::Multiplexed& leg : decoded->calls) {
      start_leg(leg);
    }
  } else if (decoded && session_.space_->submit(id_, decoded->command, session_.now())) {
    lingering_ = lingering_ || core::lingers(decoded->command);
  } else {
    hang_up(true);
  }
}

void Session::Call::start_leg(const rpc::Multiplexed& leg) {
  for (const Method* method : all_methods()) {
    if (&rpc::codec_for(method->name()) == rpc::multiplexed_codec(leg.field)) {
      Call& call = session_.start(*method);
      call.field_ = leg.field;
      call.send(leg.request);
    }
  }
}

void Session::Call::hang_up(bool abandoning) {
  if (std::exchange(lingering_, false)) {
    static_cast<void>(session_.space_->submit(id_, core::Leave{abandoning}, session_.now()));
  }
  close();
}

void Session::Call::close() {
  open_ = false;
  session_.space_->detach(id_);
}

void Session::Call::on_reply(core::Reply reply) {
  const auto* error = std::get_if<v1::Error>(&reply);
  auto frame = error != nullptr ? tl::unexpected(*error) : codec_.encode(reply);
  const auto* type = method_.output_type();
  if (field_ != 0) {
    rpc::Encoded answers;
    rpc::append_answer(answers, 1, field_, std::move(frame));
    frame = std::move(answers);
    type = v1::MultiplexResponse::descriptor();
  }
  response_ = frame ? make_proto(type) : nullptr;
  if (frame ? !response_->ParseFromString(bytes_of(std::move(*frame)))
            : !wire::is_utf8(frame.error().message())) {
    session_.garbled_ = method_.name();
  } else if (response_) {
    session_.hear_(*response_);
  }
  if (!method_.server_streaming()) {
    close();
  } else if (!response_) {
    hang_up(true);
  }
}

Session::Session(Disk disk, const core::Budgets& budgets, std::function<void(const Proto&)> hear)
    : budgets_(budgets), hear_(std::move(hear)), store_(random_, trace_, std::move(disk)) {
  restart();
}

const Proto* Session::ask(std::string_view method, const std::string& request) {
  Call& call = start(method_named(method));
  const auto parsed = make_proto(call.method().input_type());
  require(google::protobuf::TextFormat::ParseFromString(request, parsed.get()),
          "not a request to {}: {}", method, request);
  call.send(*parsed);
  rest();
  return call.response();
}

std::vector<Session::Call*> Session::open_calls() {
  std::vector<Call*> open;
  for (Call& call : calls_) {
    if (call.open()) {
      open.push_back(&call);
    }
  }
  return open;
}

bool Session::take_turn() {
  const core::Time next = space_->poll(now());
  if (space_->fatal_error()) {
    damage_ = space_->fatal_error();
  }
  return store_.step() || next <= now_;
}

void Session::work(std::size_t turns) {
  while (turns-- != 0 && take_turn()) {
  }
}

void Session::rest() {
  constexpr std::size_t most_turns = 20'000;
  work(most_turns);
  require(!take_turn(), "the core never comes to rest");
}

void Session::restart() {
  store_.crash();
  calls_.clear();
  now_ += std::exchange(wall_step_, {});
  space_.emplace(std::string(wire::default_namespace), store_, budgets_, [] {});
  rest();
}

}  // namespace weir::fuzz
