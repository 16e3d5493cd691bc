// Converting a strip of values, and writing it to a matrix of any type and layout but packed.
#pragma once

#include <cstddef>

#include "cpu/kernels/passes.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu {

struct Sink {
  std::byte* data;
  MatrixLayout layout;
  Encoding encoding;
  /// Of the whole matrix: the strips that reach its edges also clear the padding of NZ and ZN.
  Index rows;
  Index columns;
  bool saturate;

  [[nodiscard]] Sink transposed() const {
    return {data, layout.transposed(), encoding, columns, rows, saturate};
  }
};

/// The rows of `values` need a vector to spare if the sink's columns are cut
/// and do not start at a block. 4-bit codes that share a byte must lie along the rows, from an even
/// column.
void store(const Passes& passes, Rows values, const Sink& sink, Range rows, Range columns);

}  // namespace tilemul::cpu
