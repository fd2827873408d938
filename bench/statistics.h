#pragma once

#include <vector>

namespace weir::bench {

// Each needs at least one value.

double median(std::vector<double> values);
/// The least value that `percent` of them do not exceed.
double percentile(std::vector<double> values, unsigned percent);
/// The range, as a fraction of the median.
double spread(const std::vector<double>& values);

}  // namespace weir::bench
