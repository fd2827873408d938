#pragma once

#include <weir/client.h>

#include <array>
#include <cstdint>
#include <string>

#include "tests/crash/history.h"

namespace weir::crash {

inline constexpr std::array space_names = {"default", "second"};
inline constexpr const char* topic_name = "orders";

/// Makes the namespaces, and the topic and the queues of each. Throws if it cannot.
void define_workload(const std::string& address);

/// The same number for the same two, and otherwise as if at random.
std::uint64_t dice(Key key, std::uint64_t salt);

/// `number` must be new. Keys rise with it.
Put make_put(std::uint64_t number, bool fans_out, bool large);
/// All but the dedup id follows from the key, so any process can check a delivery.
Publication publication_of(const Put& put);
/// What a delivery shows by itself.
Sighting sighting_of(const Delivery& delivery);

}  // namespace weir::crash
