#include "client/src/switchboard.h"

#include <utility>
#include <vector>

#include "client/src/errors.h"
#include "client/src/fields.h"
#include "client/src/session.h"
#include "proto/wire/limits.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

std::pair<std::uint64_t, Result<Bytes>> read_answer(wire::Reader reader, const Incoming& frame) {
  using Answer = v1::MultiplexResponse::Answer;
  std::pair<std::uint64_t, Result<Bytes>> answer;
  while (reader.next()) {
    if (reader.tag_and_type() == wire::number_field(Answer::kIdFieldNumber)) {
      answer.first = reader.get_uint64();
    } else if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
      reader.skip();
    } else if (reader.tag() != Answer::kErrorFieldNumber) {
      answer.second = Bytes{wire::take_bytes(reader), frame};
    } else if (v1::Error error; error.ParseFromString(reader.get_string())) {
      answer.second = tl::unexpected(from_proto(error));
    } else {
      throw protozero::exception();
    }
  }
  return answer;
}

}  // namespace

Switchboard::Switchboard(Session& session) : Link(session, "/weir.v1.Broker/Multiplex") {}

Tried Switchboard::call(int field, const std::function<Frame()>& compose, Time deadline,
                        Duration grace) {
  Waiting call{field, &compose};
  std::future<Tried> answer = call.answer.get_future();
  Lock lock(mutex_);
  const std::uint64_t id = next_id_++;
  waiting_.emplace_hint(waiting_.end(), id, std::move(call));
  advance(lock);
  for (const bool last : {false, true}) {
    if (answer.wait_until(last ? deadline + grace : deadline) == std::future_status::ready) {
      break;
    }
    lock.lock();
    if (const auto found = waiting_.find(id);
        found != waiting_.end() && (last || !found->second.sent)) {
      return {std::nullopt, waiting_.extract(found).mapped().sent};
    }
    lock.unlock();
  }
  return answer.get();
}

void Switchboard::close() {
  const Lock lock(mutex_);
  shut();
}

bool Switchboard::on_frame(const Incoming& frame) {
  std::vector<std::pair<std::uint64_t, Result<Bytes>>> answers;
  for (const std::string_view run : frame->runs()) {
    for (wire::Reader reader = wire::read(run);
         next_field(reader, v1::MultiplexResponse::kAnswersFieldNumber);) {
      answers.push_back(read_answer(reader.get_message(), frame));
    }
  }
  std::vector<decltype(waiting_)::node_type> calls;
  calls.reserve(answers.size());
  Lock lock(mutex_);
  reset_backoff();
  for (const auto& [id, result] : answers) {
    calls.push_back(waiting_.extract(id));
  }
  // Each thread that wakes would want the lock at once.
  lock.unlock();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]) {
      calls[i].mapped().answer.set_value({std::move(answers[i].second), true});
    }
  }
  return true;
}

void Switchboard::on_broken(const Error& error) {
  for (auto& [id, call] : std::exchange(waiting_, {})) {
    call.answer.set_value({tl::unexpected(error), call.sent});
  }
}

void Switchboard::advance(Lock& lock) {
  if (waiting_.empty() || waiting_.rbegin()->second.sent) {
    lock.unlock();
    return;
  }
  if (!writable()) {
    connect(Clock::now());
    lock.unlock();
    return;
  }
  Frame frame = take_frame();
  const auto stream = take_turn();
  lock.unlock();
  stream->write(std::move(frame));
}

Frame Switchboard::take_frame() {
  using Request = v1::MultiplexRequest;
  Frame frame;
  wire::Writer fields(frame.head);
  wire::put_bytes(fields, Request::kNamespaceFieldNumber, session().namespace_name());
  std::size_t count = 0;
  for (auto next = waiting_.lower_bound(first_unsent_);
       next != waiting_.end() && count < wire::max_multiplexed_calls; ++next, ++count) {
    auto& [id, call] = *next;
    const Frame request = (*call.compose)();
    const std::size_t bytes = request.size();
    if (count != 0 && frame.head.size() + bytes > full_frame_bytes) {
      break;
    }
    std::string id_field;
    wire::Writer(id_field).add_uint64(Request::Call::kIdFieldNumber, id);
    wire::put_nested_heads(frame.head, Request::kCallsFieldNumber, call.field, bytes,
                           id_field.size());
    frame.head.append(request.head);
    for (const Bytes& part : request.lent) {
      frame.head.append(part.view);
    }
    frame.head.append(id_field);
    call.sent = true;
    first_unsent_ = id + 1;
  }
  return frame;
}

}  // namespace weir::detail
