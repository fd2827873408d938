#include "bench/statistics.h"

#include <algorithm>
#include <cstddef>

namespace weir::bench {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double percentile(std::vector<double> values, unsigned percent) {
  std::ranges::sort(values);
  const std::size_t rank = (values.size() * percent + 99) / 100;
  return values[std::max<std::size_t>(rank, 1) - 1];
}

double spread(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? 0 : (most - least) / median(values);
}

}  // namespace weir::bench
