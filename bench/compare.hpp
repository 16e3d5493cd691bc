// Timing some of tilemul's products against each other, in one process.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iomanip>
#include <iostream>
#include <string_view>
#include <vector>

namespace bench {

using Call = std::function<void()>;

/// Each call's best time. The calls take turns, so that all of them meet the same quiet moments.
inline std::vector<double> best_seconds(const std::vector<Call>& calls, int rounds = 15) {
  std::vector<double> best(calls.size(), 1e9);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < calls.size(); ++index) {
      calls[index]();
      const auto start = std::chrono::steady_clock::now();
      calls[index]();
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      best[index] = std::min(best[index], took.count());
    }
  }
  return best;
}

inline void start_table(std::string_view title, std::string_view introduction) {
  std::cout << "## " << title << "\n\n"
            << introduction
            << "\n\n| Comparison | Ratio | Limit | Met |\n| --- | --- | --- | --- |\n"
            << std::fixed << std::setprecision(2);
}

inline void report_at_most(std::string_view comparison, double ratio, double limit) {
  std::cout << "| " << comparison << " | " << ratio << " | ≤ " << limit << " | "
            << (ratio <= limit ? "yes" : "**no**") << " |\n";
}

inline void report_at_least(std::string_view comparison, double ratio, double limit) {
  std::cout << "| " << comparison << " | " << ratio << " | ≥ " << limit << " | "
            << (ratio >= limit ? "yes" : "**no**") << " |\n";
}

}  // namespace bench
