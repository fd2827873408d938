#include <doctest/doctest.h>
#include <fmt/core.h>

#include <map>
#include <set>

#include "tests/examples/crew.h"

namespace weir::test {
namespace {

/// A trip's messages in order, each as its routing key and body.
using Itinerary = std::vector<std::string>;

/// What one service was asked and what it answered, such as "book booked cancel cancelled".
std::string dealings(const Itinerary& trip, const std::string& service) {
  std::string words;
  for (const std::string& line : trip) {
    if (line.find(service) != std::string::npos) {
      words += (words.empty() ? "" : " ") + line.substr(line.rfind(' ') + 1);
    }
  }
  return words;
}

/// The coordinator twice, both services, and a queue that hears all that they say.
class Agency {
 public:
  Agency() {
    crew.start();
    crew.await_subscribers("trips.coordinator", 2);
    REQUIRE(crew.client().create_queue("audit"));
    REQUIRE(crew.client().bind("trips", {.queue = "audit"}));
  }

  /// Returns the trip's name. Its "start" is published twice.
  std::string begin_trip(Duration timeout) {
    const Message start{.body = "start",
                        .headers = {{"timeout-ms", std::to_string(timeout.count())}},
                        .routing_key = "coordinator",
                        .message_group = fmt::format("trip-{}", trips++)};
    REQUIRE(crew.client().transact({}, {{"trips", start}, {"trips", start}}));
    return start.message_group;
  }

  /// Waits for every trip to end, checks each, and returns their stories.
  std::map<std::string, Itinerary> audit() {
    REQUIRE(eventually([&] { return crew.size_of("trips.ended") >= trips; }));
    REQUIRE(eventually([&] {
      const QueueInfo events = crew.client().get_queue("trips.coordinator").value();
      return events.ready + events.leased + events.retrying + crew.size_of("trips.flight") +
                 crew.size_of("trips.hotel") ==
             0;
    }));
    CHECK(crew.size_of("trips.ended") == trips);
    std::map<std::string, Itinerary> stories;
    for (const Delivery& message : crew.ready_in("audit")) {
      stories[std::string(message.message_group())].push_back(
          fmt::format("{} {}", message.routing_key(), message.body()));
    }
    CHECK(stories.size() == trips);
    for (const auto& [name, trip] : stories) {
      check(name, trip);
    }
    return stories;
  }

  Crew crew{
      {"weir-saga coordinator", "weir-saga coordinator", "weir-saga flight", "weir-saga hotel"}};
  std::size_t trips = 0;

 private:
  void check(const std::string& name, const Itinerary& trip) {
    static const std::set<std::string> undone = {"",
                                                 "book refused",
                                                 "book booked cancel cancelled",
                                                 "book refused cancel cancelled",
                                                 "book cancel booked cancelled",
                                                 "book cancel refused cancelled"};
    const std::string state = crew.value_of("trips.states", name);
    INFO(name, " is ", state);
    const bool completed = state == "completed";
    REQUIRE((completed || state == "compensated"));
    REQUIRE(dealings(trip, "ended") == state);
    const Itinerary before_end(trip.begin(), std::ranges::find(trip, "ended " + state));
    for (const std::string service : {"flight", "hotel"}) {
      const std::string all = dealings(trip, service);
      INFO(service, ": ", all);
      REQUIRE((completed ? all == "book booked" : undone.contains(all)));
      REQUIRE(dealings(before_end, service) == all);
      REQUIRE(crew.value_of("trips.bookings", fmt::format("{}/{}", name, service)) ==
              (completed ? "held" : ""));
    }
  }
};

bool any_has(const std::map<std::string, Itinerary>& stories, const std::string& service,
             std::string_view wanted) {
  return std::ranges::any_of(
      stories, [&](const auto& story) { return dealings(story.second, service) == wanted; });
}

TEST_CASE("each saga ends once, completed or fully compensated, while all its parties are killed") {
  const unsigned seed = std::random_device()();
  CAPTURE(seed);
  std::mt19937 random(seed);
  Agency agency;
  for (const std::size_t victim : agency.crew.victims(2, random)) {
    const std::size_t moment = agency.trips + 1 + (random() % 10);
    for (int count = 0; count < 20; ++count) {
      // One timer races with the answers, and the other never comes.
      agency.begin_trip(Duration(1 + (random() % 50)));
      agency.begin_trip(std::chrono::hours(24));
    }
    REQUIRE(eventually([&] { return agency.crew.size_of("trips.ended") >= moment; }));
    agency.crew.kill_and_restart(victim);
  }
  const auto stories = agency.audit();
  CHECK(any_has(stories, "ended", "completed"));
  CHECK(any_has(stories, "flight", "book refused"));
  CHECK(any_has(stories, "hotel", "book refused"));
}

TEST_CASE(
    "a booking that succeeds after its saga's timeout is cancelled, across a broker's crash") {
  for (const std::string service : {"flight", "hotel"}) {
    CAPTURE(service);
    Agency agency;
    REQUIRE(agency.crew.client().pause_queue("trips." + service));
    // Some trips are refused, and on a slow machine some time out before they reach the hotel.
    std::size_t waiting = 0;
    REQUIRE(eventually([&] {
      std::vector<std::string> names(20);
      std::ranges::generate(names, [&] { return agency.begin_trip(Duration(500)); });
      for (const std::string& name : names) {
        std::string state;
        REQUIRE(eventually([&] {
          state = agency.crew.value_of("trips.states", name);
          return state == "compensated" || state == "cancelling " + service;
        }));
        waiting += state != "compensated" ? 1 : 0;
      }
      return waiting >= 15;
    }));
    agency.crew.kill_and_restart(4);
    REQUIRE(agency.crew.client().resume_queue("trips." + service));

    const auto stories = agency.audit();
    CHECK(any_has(stories, service, "book cancel booked cancelled"));
    CHECK_FALSE(any_has(stories, "ended", "completed"));
  }
}

}  // namespace
}  // namespace weir::test
