#include "broker/core/soundness.h"

#include <algorithm>
#include <utility>

#include "broker/core/bucket.h"
#include "broker/core/keys.h"
#include "broker/core/settings.h"

namespace weir::core {
namespace {

/// Those of temporary queues start here.
constexpr std::uint64_t end_of_stored_ids = std::uint64_t{1} << 48;
constexpr std::uint64_t positions_per_priority = std::uint64_t{1} << priority_shift;
constexpr std::uint64_t end_of_positions = first_position(0) + positions_per_priority;
constexpr GroupId last_group{std::uint64_t{1} << 63};

bool is_time(std::uint64_t ticks) {
  return is_sound(time_at(ticks));
}

bool are_sound(const stored::Backlog::Arrivals& saved) {
  if (saved.lengths_size() != saved.gaps_size() || saved.references_size() != saved.gaps_size()) {
    return false;
  }
  std::uint64_t ticks = 0;
  for (int i = 0; i < saved.gaps_size(); ++i) {
    const std::uint64_t first = ticks + saved.gaps(i);
    ticks = first + saved.lengths(i);
    if (!is_time(first) || !is_time(ticks)) {
      return false;
    }
  }
  return true;
}

bool has_even_lists(const stored::Reference& saved) {
  const int count = saved.slots_size();
  const auto fits = [count](const auto& list) { return list.empty() || list.size() == count; };
  return count != 0 && count <= UINT16_MAX && saved.sizes_size() == count &&
         saved.position_steps_size() == count && fits(saved.history_numbers()) &&
         fits(saved.expiry_steps()) && fits(saved.groups());
}

bool has_rising_positions(const stored::Reference& saved) {
  std::uint64_t position = 0;
  for (int i = 0; i < saved.position_steps_size(); ++i) {
    const std::uint64_t step = saved.position_steps(i);
    if ((i != 0 && step == 0) || step >= end_of_positions - position) {
      return false;
    }
    position += step;
  }
  return true;
}

bool has_sound_expiries(const stored::Reference& saved) {
  std::uint64_t ticks = 0;
  for (const std::int64_t step : saved.expiry_steps()) {
    ticks += step;
    if (time_at(ticks) != never && !is_time(ticks)) {
      return false;
    }
  }
  return true;
}

bool belongs_at(LaneKind lane, Place place, const stored::Reference& saved) {
  if (lane == LaneKind::parked) {
    return std::ranges::count(saved.groups(), place.order) == saved.slots_size();
  }
  return lane != LaneKind::ready || place.order <= saved.position_steps(0);
}

template <typename Settings>
bool take_completed(Result<Settings> completed, Settings& settings) {
  return completed.map([&](Settings& whole) { settings = std::move(whole); }).has_value();
}

}  // namespace

bool is_sound(LaneKind lane, Place place) {
  if (lane > all_lanes.back() || place.serial >= end_of_positions) {
    return false;
  }
  if (lane == LaneKind::parked) {
    return GroupId{place.order} <= last_group;
  }
  return lane == LaneKind::ready ? place.order < end_of_positions : is_time(place.order);
}

bool is_sound(std::string_view key, stored::Queue& saved) {
  return key == keys::queue(saved.name()) && saved.id() < end_of_stored_ids &&
         take_completed(complete(saved.name(), saved.settings()), *saved.mutable_settings());
}

bool is_sound(std::string_view key, stored::Topic& saved) {
  return key == keys::topic(saved.name()) && saved.id() < end_of_stored_ids &&
         take_completed(complete(saved.settings()), *saved.mutable_settings());
}

bool is_sound(std::string_view key, stored::Schedule& saved) {
  return key == keys::schedule(saved.name()) && check_name(saved.name()) && is_time(saved.next()) &&
         is_time(saved.last()) &&
         take_completed(complete(saved.settings()), *saved.mutable_settings());
}

bool is_sound(std::string_view key, stored::Bucket& saved) {
  // A transient one stores only its definition.
  const bool bare = !saved.name().empty() && saved.entries() == 0 && saved.bytes() == 0 &&
                    !saved.has_earliest_expiry();
  return key == keys::bucket(BucketId{saved.id()}) && saved.id() < end_of_stored_ids &&
         saved.earliest_expiry() >= 0 && is_time(saved.earliest_expiry()) &&
         saved.revision() >> 63 == 0 && (bare || !saved.settings().transient()) &&
         take_completed(complete(saved.settings()), *saved.mutable_settings());
}

bool is_sound(std::string_view /*key*/, const stored::Entry& saved) {
  return saved.revision() != 0 && saved.expires() >= 0 && is_time(saved.expires()) &&
         saved.size() <= wire::max_value_bytes &&
         saved.value().size() == (saved.size() <= Bucket::most_inline_bytes ? saved.size() : 0);
}

bool is_sound(std::string_view key, const stored::Timeline& saved) {
  return key == keys::timeline() && is_time(saved.gap());
}

bool is_sound(std::string_view key, const stored::Counters& saved) {
  return key == keys::counters() && saved.next_id() < end_of_stored_ids / 2;
}

bool is_sound(std::string_view key, const stored::Binding& saved) {
  return key == keys::binding(saved.id());
}

bool is_sound(std::string_view key, const stored::Circuit& saved) {
  return key == keys::circuit(saved.name());
}

bool is_sound(std::string_view key, const stored::Backlog& saved) {
  const auto has_sound_head = [&](LaneKind lane) {
    return is_sound(lane, {saved.lanes(static_cast<int>(lane)).head(), saved.next_serial()});
  };
  return key == keys::backlog(QueueId{saved.id()}) && saved.id() < end_of_stored_ids &&
         std::cmp_equal(saved.lanes_size(), all_lanes.size()) &&
         std::ranges::all_of(all_lanes, has_sound_head) && are_sound(saved.arrivals()) &&
         saved.next_position() < positions_per_priority && is_time(saved.earliest_expiry());
}

bool is_sound(std::string_view key, const stored::Group& saved) {
  const GroupId group{saved.group()};
  return key == keys::group(QueueId{saved.queue()}, group) && group != GroupId::none &&
         group <= last_group &&
         std::ranges::all_of(saved.holds(), [](const stored::Group::Hold& hold) {
           return hold.position() < end_of_positions;
         });
}

bool is_sound(std::string_view key, const stored::Job& saved) {
  const v1::Job& job = saved.job();
  return key == keys::job(job.id()) && !job.id().empty() &&
         (job.kind() == v1::Job::PURGE || job.kind() == v1::Job::REDRIVE) &&
         (job.rate().count() == 0 || (job.rate().has_period() && complete("rate", job.rate())));
}

bool is_sound(std::string_view /*key*/, const stored::Original& saved) {
  return is_time(saved.expires());
}

bool is_sound(std::string_view key, const stored::Originals& saved) {
  return key == keys::originals() && is_time(saved.first_expiry()) && is_time(saved.horizon());
}

bool is_sound(std::string_view key, const stored::Reference& saved) {
  const auto at_most = [](const auto& list, std::uint64_t most) {
    return std::ranges::all_of(list, [most](std::uint64_t each) { return each <= most; });
  };
  return has_even_lists(saved) && has_rising_positions(saved) && has_sound_expiries(saved) &&
         is_time(saved.arrived()) && at_most(saved.slots(), UINT16_MAX) &&
         at_most(saved.history_numbers(), saved.histories_size()) &&
         at_most(saved.groups(), static_cast<std::uint64_t>(last_group)) &&
         belongs_at(keys::lane_of_reference(key), keys::place_of_reference(key), saved);
}

bool is_sound(std::string_view /*key*/, const stored::Holders& saved) {
  return saved.references() != 0;
}

bool is_sound(std::string_view key, const stored::Evictions& saved) {
  return key == keys::evictions() && is_time(saved.until());
}

}  // namespace weir::core
