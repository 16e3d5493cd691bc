// One plan's time, with all that the cost model sees of it, as a line of text.
#pragma once

#include <iostream>
#include <tuple>

#include "cuda/cost.hpp"

namespace bench {

struct Timing {
  /// The plans of one product have the same number.
  int product = 0;
  double nanoseconds = 0;
  /// cuBLASLt's, or zero.
  double peer_nanoseconds = 0;
  tilemul::cuda::Chip chip{};
  tilemul::cuda::Kernel kernel{};
  tilemul::cuda::Load load{};
  tilemul::WorkSplit split;
  tilemul::Index chunk_depth = 0;

  [[nodiscard]] double estimate(const tilemul::cuda::Rates& rates) const {
    return nanoseconds_of(rates, chip, kernel, load, split, chunk_depth);
  }

  /// The fields of a line, in order.
  auto fields() {
    return std::tie(product, nanoseconds, peer_nanoseconds, chip.multiprocessors, chip.architecture,
                    kernel.math, kernel.reader, kernel.rows, kernel.columns, kernel.depth,
                    kernel.stages, kernel.cluster.down, kernel.cluster.across, kernel.cluster.deep,
                    kernel.shared_bytes, load.rows, load.columns, load.depth, load.batch,
                    load.a_bytes, load.b_bytes, load.c_bytes, load.a_alignment, load.b_alignment,
                    load.c_alignment, load.outlet, load.staged_operands, load.staged_elements,
                    split.tiles, split.chunks, split.workers, split.whole_tiles, split.sharers,
                    chunk_depth);
  }
};

inline std::ostream& operator<<(std::ostream& out, Timing timing) {
  out.precision(10);
  std::apply([&](const auto&... field) { ((out << static_cast<double>(field) << ' '), ...); },
             timing.fields());
  return out << '\n';
}

inline std::istream& operator>>(std::istream& in, Timing& timing) {
  const auto read = [&]<class Field>(Field& field) {
    if (double value = 0; in >> value) field = static_cast<Field>(value);
  };
  std::apply([&](auto&... field) { (read(field), ...); }, timing.fields());
  return in;
}

}  // namespace bench
