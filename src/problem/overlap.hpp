// Whether the output shares memory with itself or with an input.
#pragma once

#include <cstdint>
#include <cstdlib>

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

}  // namespace tilemul
