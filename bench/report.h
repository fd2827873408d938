#pragma once

#include <string>

#include "bench/results.h"

namespace weir::bench {

std::string to_markdown(const Results& results);
std::string to_json(const Results& results);

}  // namespace weir::bench
