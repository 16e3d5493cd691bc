// The epilogues that the micro-kernels apply themselves, on the way from their registers to C.
#pragma once

#include "cpu/finish/epilogue.hpp"

namespace tilemul::cpu {

/// Whether the attributes' steps are all among a `Finish`'s. Exchanging the operands keeps that.
bool has_simple_steps(const Problem& problem);

/// Whether the micro-kernels can apply the whole epilogue and store to C.
bool finishes_in_kernel(const Problem& problem);

/// The same for this kernel. One of floats leaves an exact sum in f32, where it is no i32, and
/// one of quads has no epilogue.
inline bool stores_directly(const Problem& problem, const Kernel& kernel) {
  return finishes_in_kernel(problem) &&
         (traits_of(kernel.access).finishes || sums_are_final(problem)) &&
         (problem.summation != Summation::exact || kernel.a != AFormat::floats || problem.k == 0);
}

/// One worker's `Finish`, and the vectors of factors and biases that it needs as floats.
class KernelFinish {
 public:
  /// For tiles of up to `side` rows and columns; zero if nothing has to be converted.
  static Index scratch_bytes(const Problem& problem, Index side);

  KernelFinish(const Problem& problem, const Passes& passes, std::byte* scratch, Index bytes)
      : problem_(problem),
        passes_(passes),
        scratch_(scratch),
        buffer_bytes_(bytes),
        is_empty_(sums_are_final(problem)) {
    if (!is_empty_) describe();
  }

  void start_tile(const Pointers& item, Range rows, Range columns) {
    if (buffer_bytes_ > 0) [[unlikely]]
      convert_vectors(item, rows, columns);
    if (problem_.has_bias && !converts_bias_)
      bias_ = item.bias + problem_.bias.offset(rows.begin, columns.begin);
  }

  /// For a block at `row` and `column` of the tile; null if there is nothing to do.
  const Finish* at(Index row, Index column) {
    if (is_empty_) return nullptr;
    const Index element = passes_.element();
    if (bias_ != nullptr) {
      finish_.bias = bias_ + (row * finish_.bias_row_stride) +
                     (finish_.bias_varies_by_column ? column * element : 0);
    }
    if (finish_.row_factors != nullptr) {
      finish_.row_factors = buffer(0) + (row * element);
      finish_.column_factors = buffer(1) + (column * element);
    }
    return &finish_;
  }

 private:
  [[nodiscard]] std::byte* buffer(Index number) const {
    return scratch_ + (number * buffer_bytes_);
  }
  void describe();
  void convert_vectors(const Pointers& item, Range rows, Range columns);

  const Problem& problem_;
  const Passes& passes_;
  std::byte* scratch_;
  Index buffer_bytes_;
  bool is_empty_;
  bool converts_bias_ = false;
  /// At the tile's first row and column.
  const std::byte* bias_ = nullptr;
  /// Made only if there is something to do.
  union {
    Finish finish_;
  };
};

}  // namespace tilemul::cpu
