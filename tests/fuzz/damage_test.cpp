#include <doctest/doctest.h>

#include "broker/core/keys.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

using core::keys::Kind;

/// What the broker stops for once every record of that kind has been changed. Empty if it does not.
template <typename Saved, typename Change>
doctest::String damage_after(Kind kind, Change change) {
  silence_logs();
  Disk disk = busy_opening().disk;
  for (auto& [key, value] : disk.records) {
    if (core::keys::kind_of(key) == kind) {
      auto saved = core::keys::parse<Saved>(key, *value);
      change(saved);
      value = std::make_shared<const std::string>(saved.SerializeAsString());
    }
  }
  Session session(std::move(disk), {}, [](const Proto&) {});
  session.ask("ResumeGroup", "queue: 'c' all: true");
  wind_down(session);
  return session.damage().value_or("").c_str();
}

doctest::Contains unsound() {
  return doctest::Contains("out of range, or does not belong to its key");
}

}  // namespace

TEST_CASE("records that are as they were written are not taken for damage") {
  CHECK(damage_after<stored::Reference>(Kind::reference, [](auto&) {}) == "");
}

TEST_CASE("a stored time that would overflow is damage") {
  CHECK(damage_after<stored::Timeline>(Kind::timeline,
                                       [](auto& saved) { saved.set_gap(INT64_MIN); }) == unsound());
  CHECK(damage_after<stored::Reference>(
            Kind::reference, [](auto& saved) { saved.set_arrived(INT64_MIN); }) == unsound());
  CHECK(damage_after<stored::Originals>(
            Kind::originals, [](auto& saved) { saved.set_horizon(INT64_MAX); }) == unsound());
  CHECK(damage_after<stored::Schedule>(
            Kind::schedule, [](auto& saved) { saved.set_next(INT64_MIN); }) == unsound());
  CHECK(damage_after<stored::Bucket>(
            Kind::bucket, [](auto& saved) { saved.set_earliest_expiry(INT64_MAX); }) == unsound());
}

TEST_CASE("a stored setting that a request could not have is damage") {
  CHECK(damage_after<stored::Queue>(Kind::queue, [](auto& saved) {
          saved.mutable_settings()->mutable_lease()->Clear();
        }) == unsound());
  CHECK(damage_after<stored::Job>(Kind::job, [](auto& saved) {
          saved.mutable_job()->mutable_rate()->clear_period();
        }) == unsound());
  CHECK(damage_after<stored::Schedule>(Kind::schedule, [](auto& saved) {
          saved.mutable_settings()->mutable_interval()->Clear();
        }) == unsound());
  CHECK(damage_after<stored::Bucket>(Kind::bucket, [](auto& saved) {
          saved.mutable_settings()->mutable_ttl()->set_seconds(-1);
        }) == unsound());
}

TEST_CASE("a record under another's key is damage") {
  CHECK(damage_after<stored::Backlog>(Kind::backlog, [](auto& saved) { saved.set_id(1); }) ==
        unsound());
}

TEST_CASE("a reference to a slot that its chunk does not have is damage") {
  CHECK(damage_after<stored::Reference>(Kind::reference, [](auto& saved) {
          saved.set_slots(0, 1000);
        }) == doctest::Contains("which its chunk does not have"));
}

TEST_CASE("a queue whose id is another's, or has yet to be given out, is damage") {
  const doctest::Contains not_its_own("has an id that is not its own");
  CHECK(damage_after<stored::Queue>(Kind::queue, [](auto& saved) { saved.set_id(1); }) ==
        not_its_own);
  CHECK(damage_after<stored::Counters>(Kind::counters, [](auto& saved) { saved.set_next_id(1); }) ==
        not_its_own);
}

TEST_CASE("a chunk with more references than its count is damage") {
  CHECK(damage_after<stored::Holders>(Kind::holders, [](auto& saved) {
          saved.set_references(1);
        }) == doctest::Contains("the stored record 41"));
}

TEST_CASE("a count of parked messages that are not there is damage, and not read for ever") {
  CHECK(damage_after<stored::Group>(Kind::group, [](auto& saved) {
          saved.set_parked_from(UINT32_MAX + core::first_position(0));
        }) == doctest::Contains("counts parked messages that are not there"));
}

}  // namespace weir::fuzz
