// Whether the output shares memory with itself or with an input.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "base/branches.hpp"
#include "problem/problem.hpp"

namespace tilemul {

namespace detail {

bool search_self_overlap(const Problem& problem);
void require_usable_exactly(const Problem& problem, const Pointers& data);

/// Whether `tensor` is present and its range of addresses is clear of the output's.
inline bool clear_of(const Tensor& tensor, const std::byte* data, Range output) {
  const auto address = reinterpret_cast<std::intptr_t>(data);
  return data != nullptr && (address + tensor.extent.end <= output.begin ||
                             address + tensor.extent.begin >= output.end);
}

}  // namespace detail

/// False for every slice and permutation of an array.
bool may_overlap_itself(const ConstView& view);

/// Whether the bytes from the first to the last of each meet.
bool ranges_meet(const ConstView& first, const ConstView& second);

inline bool output_overlaps_itself(const Problem& problem) {
  const bool rows_apart = problem.batch_rank == 0 && problem.c.rows_contiguous() &&
                          std::abs(problem.c.row_stride) >= problem.n * problem.c.column_stride;
  return !rows_apart && detail::search_self_overlap(problem);
}

/// `require_usable` for the attribute tensors.
void require_usable_attributes(const Problem& problem, const Pointers& data);

/// Throws if a pointer is missing, or the output shares an element with an input. Tensors that
/// interleave without touching, like two blocks of one matrix, are accepted.
inline void require_usable(const Problem& problem, const Pointers& data) {
  const auto address = reinterpret_cast<std::intptr_t>(data.c);
  const Range output{address + problem.c.extent.begin, address + problem.c.extent.end};
  const bool plainly_apart =
      data.c != nullptr && detail::clear_of(problem.a, data.a, output) &&
      detail::clear_of(problem.b, data.b, output) &&
      (problem.has_bias ? detail::clear_of(problem.bias, data.bias, output) : data.bias == nullptr);
  if (!plainly_apart) [[unlikely]] {
    detail::require_usable_exactly(problem, Pointers(data));
  }
}

/// The usual case of `require_usable` with no bias, worked out beforehand. By default nothing is
/// clear.
class Clearance {
 public:
  Clearance() = default;
  explicit Clearance(const Problem& problem)
      : a_(problem.transposed ? problem.b : problem.a, problem.c),
        b_(problem.transposed ? problem.a : problem.b, problem.c) {}

  /// The operands are in the caller's order.
  [[nodiscard, gnu::always_inline]] bool is_clear(const void* a, const void* b,
                                                  const void* c) const {
    return usually(a_.is_clear(a, c)) && usually(b_.is_clear(b, c)) && usually(c != nullptr);
  }

 private:
  /// The distances from an operand to the output at which their ranges meet.
  struct Distances {
    std::uintptr_t least = 0;
    std::uintptr_t width = UINTPTR_MAX;

    Distances() = default;
    Distances(const Tensor& operand, const Tensor& c)
        : least(static_cast<std::uintptr_t>(operand.extent.begin) -
                static_cast<std::uintptr_t>(c.extent.end - 1)),
          width(static_cast<std::uintptr_t>(operand.extent.size() - 1) +
                static_cast<std::uintptr_t>(c.extent.size() - 1)) {}

    [[nodiscard, gnu::always_inline]] bool is_clear(const void* operand, const void* c) const {
      const auto distance =
          reinterpret_cast<std::uintptr_t>(c) - reinterpret_cast<std::uintptr_t>(operand);
      return usually(operand != nullptr) && distance - least > width;
    }
  };

  Distances a_;
  Distances b_;
};

}  // namespace tilemul
