// A saga: a trip books a flight and then a hotel. If either is refused, or the trip's time runs
// out, whatever was asked for is cancelled.
//
// Every message goes to the topic "trips". Its routing key says who it is for, and its group names
// the trip. So each party gets a trip's messages one at a time and in order, and no "cancel"
// overtakes its "book". Each step's ack, new state and messages are one transaction.

#include <array>

#include "program.h"

namespace {

using namespace std::chrono_literals;
using program::must;

constexpr const char* topic = "trips";
constexpr const char* states = "trips.states";
constexpr const char* bookings = "trips.bookings";

struct Command {
  std::string_view to{};
  std::string_view what{};
};

struct Step {
  std::string_view state;
  std::string_view event;
  std::string_view next;
  std::array<Command, 2> commands{};
};

constexpr Command book_flight{"flight", "book"};
constexpr Command book_hotel{"hotel", "book"};
constexpr Command cancel_flight{"flight", "cancel"};
constexpr Command cancel_hotel{"hotel", "cancel"};
constexpr Command set_timer{"coordinator", "timeout"};
constexpr Command say_completed{"ended", "completed"};
constexpr Command say_compensated{"ended", "compensated"};

// A booking that has not been answered may yet succeed, so a timeout cancels that one too. Its late
// answer then has no step, nor has the timer of a trip that has ended, nor a second "start".
// clang-format off
constexpr auto steps = std::to_array<Step>({
    {"new",               "start",            "booking flight",    {book_flight, set_timer}},
    {"booking flight",    "flight booked",    "booking hotel",     {book_hotel}},
    {"booking flight",    "flight refused",   "compensated",       {say_compensated}},
    {"booking flight",    "timeout",          "cancelling flight", {cancel_flight}},
    {"booking hotel",     "hotel booked",     "completed",         {say_completed}},
    {"booking hotel",     "hotel refused",    "cancelling flight", {cancel_flight}},
    {"booking hotel",     "timeout",          "cancelling both",   {cancel_hotel, cancel_flight}},
    {"cancelling both",   "flight cancelled", "cancelling hotel"},
    {"cancelling both",   "hotel cancelled",  "cancelling flight"},
    {"cancelling flight", "flight cancelled", "compensated",       {say_compensated}},
    {"cancelling hotel",  "hotel cancelled",  "compensated",       {say_compensated}},
});
// clang-format on

weir::Message message_for(std::string_view to, std::string_view what, std::string_view trip) {
  return {.body = std::string(what),
          .routing_key = std::string(to),
          .message_group = std::string(trip)};
}

/// A "start" may have the header "timeout-ms".
weir::Duration time_allowed(const weir::Delivery& start) {
  const weir::Duration asked(program::number(start.header("timeout-ms").value_or("")));
  return asked != 0ms ? asked : 10s;
}

weir::Outcome coordinate(const weir::Bucket& bucket, const weir::Delivery& event) {
  const std::string_view trip = event.message_group();
  if (trip.empty() || trip.size() > 1000) {
    return weir::reject("a message's group must name its trip, in 1 to 1,000 bytes");
  }
  const auto stored = bucket.get(trip);
  if (!stored) {
    return program::retry(stored.error());
  }
  const weir::Entry state = stored->value_or(weir::Entry{.value = "new", .revision = weir::absent});
  const auto* step = std::ranges::find_if(steps, [&](const Step& each) {
    return each.state == state.value && each.event == event.body();
  });
  if (step == steps.end()) {
    return weir::ack();
  }

  weir::Outcome outcome = weir::ack();
  weir::PutOptions options{.if_revision = state.revision};
  for (const auto& [to, what] : step->commands) {
    weir::Message message = message_for(to, what, trip);
    if (what == set_timer.what) {
      message.delay = time_allowed(event);
    }
    if (to == say_completed.to) {
      options.ttl = std::chrono::days(30);
    }
    if (!to.empty()) {
      outcome.and_publish(topic, message);
    }
  }
  return outcome.and_put(states, trip, step->next, options);
}

/// A stand-in for the airline or the hotel, which refuses one booking in five. To cancel what it
/// does not hold is no error.
weir::Outcome serve(const weir::Delivery& command) {
  const std::string_view trip = command.message_group();
  const std::string booking = fmt::format("{}/{}", trip, command.routing_key());
  const auto answer = [&](std::string_view what) {
    const std::string event = fmt::format("{} {}", command.routing_key(), what);
    return weir::ack().and_publish(topic, message_for("coordinator", event, trip));
  };
  if (command.body() == "cancel") {
    return answer("cancelled").and_erase(bookings, booking);
  }
  if (std::hash<std::string>()(booking) % 5 == 0) {
    return answer("refused");
  }
  return answer("booked").and_put(bookings, booking, "held");
}

std::string queue_of(std::string_view party) {
  return fmt::format("{}.{}", topic, party);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string role = argc == 2 ? argv[1] : "";
  if (role != "coordinator" && role != "flight" && role != "hotel") {
    fmt::print(stderr, "usage: weir-saga coordinator|flight|hotel\n");
    return 2;
  }
  program::Worker worker;
  weir::Client client = program::connect();
  must(client.create_bucket(states));
  must(client.create_bucket(bookings));
  must(client.create_topic(topic));
  for (const char* party : {"ended", "flight", "hotel", "coordinator"}) {
    // To give up on a message would leave its trip half done.
    must(client.create_queue(queue_of(party), {.max_attempts = weir::unlimited}));
    must(client.bind(topic, {.queue = queue_of(party), .routing_key = party}));
  }

  weir::Handler handler = serve;
  if (role == "coordinator") {
    handler = std::bind_front(coordinate, client.bucket(states));
  }
  worker.subscribe(client, queue_of(role), {.concurrency = 4, .name = role}, handler);
  return worker.run();
}
