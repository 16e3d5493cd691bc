// The plan of a grouped product: one tiling and schedule, and a blocking for each size of group.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "cpu/plan/plan.hpp"

namespace tilemul::cpu {

class GroupedPlan {
 public:
  /// How many `RowGroup`s these groups can be cut into.
  static Index most_pieces(std::span<const std::int64_t> offsets);

  /// `problem` has some rows, and is left as it was. `pieces` has room for `most_pieces`, and must
  /// outlive the plan.
  GroupedPlan(Problem& problem, const Request& request, std::span<const std::int64_t> offsets,
              RowGroup* pieces);
  GroupedPlan(GroupedPlan&&) = delete;

  /// From the fewest rows to the most.
  [[nodiscard]] std::span<const Plan* const> variants() const { return {used_.data(), count_}; }

  /// The numbers of rows past which the best blocking changes, and the most in a piece.
  static constexpr std::array<Index, 7> size_classes{1, 2, 4, 8, 12, 24, 512};

 private:
  std::array<std::optional<Plan>, size_classes.size()> plans_;
  std::array<const Plan*, size_classes.size()> used_{};
  std::size_t count_ = 0;
};

}  // namespace tilemul::cpu
