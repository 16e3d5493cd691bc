// How a warp takes in one step of K from a stage, for each kind of arithmetic. All keep their sums
// as tensor cores do. Each has `Operand`, which holds a warp's lines for one step, and `multiply`.
#pragma once

#include "cuda/kernels/stage.cuh"
#include "tilemul/tile/matrix.hpp"

namespace tilemul::cuda {

/// One operand of a tile: `Lines` in all, of which a warp takes `WarpLines`.
template <tile::Role Of, int Lines, int WarpLines, int DepthBytes>
struct Share {
  static constexpr bool is_a = Of == tile::Role::a;
  static constexpr int warp_lines = WarpLines;

  static constexpr int offset(int unit, int line, int byte) {
    return stage_offset(Lines, DepthBytes, unit, line, byte);
  }
};

/// f16, bf16, tf32 and bytes, on tensor cores.
template <class Element, class OfB = Element>
struct TensorCores {
  using Sum = tile::ValueOf<Element>;
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int step_bytes = fragment::depth_bytes;

  template <class Share>
  struct Operand {
    static constexpr int per_fragment = Share::is_a ? 4 : 2;
    Word words[Share::warp_lines / 4 / per_fragment][per_fragment];

    /// Sixteen lines are four matrices of 8 lines x 16 bytes, in the order that the operand's
    /// fragments hold them.
    static constexpr int line_of(int matrix) { return 8 * (Share::is_a ? matrix % 2 : matrix / 2); }
    static constexpr int byte_of(int matrix) {
      return 16 * (Share::is_a ? matrix / 2 : matrix % 2);
    }

    /// Where this lane reads, for a warp whose lines start at `first`.
    __device__ __forceinline__ static int lane_offset(int unit, int first) {
      const int lane = fragment::lane();
      const int line = first + line_of(lane / 8);
      if (unit == 0) return Share::offset(0, line + (lane % 8), byte_of(lane / 8));
      if (unit == 2) return Share::offset(2, line, byte_of(lane / 8) + (lane % 8 * 2));
      const fragment::Place place = fragment::place_in_a(lane, 0);
      return Share::offset(4, first + place.line, 4 * place.along);
    }

    __device__ __forceinline__ void load(int unit, int base, int step) {
      // In this order only the few `ldmatrix` are predicated, and the many plain loads are jumped
      // over.
      if (unit == 4) {
        load<4>(base, step);
      } else if (element_bytes == 2 && unit == 2) {
        load<2>(base, step);
      } else {
        load<0>(base, step);
      }
    }

    template <int Unit>
    __device__ __forceinline__ void load(int base, int step) {
#pragma unroll
      for (int line = 0; line < Share::warp_lines; line += 16) {
        const auto at = [&](int lines, int bytes) {
          return combined(base, Share::offset(Unit, line + lines, (step * step_bytes) + bytes));
        };
        Word four[4];
        if constexpr (Unit != 4)
          ptx::load_matrices<Unit == 2>(four, ptx::shared_memory() + at(0, 0));
#pragma unroll
        for (int matrix = 0; matrix < 4; ++matrix) {
          const int word = (line / 4) + matrix;
          words[word / per_fragment][word % per_fragment] =
              Unit == 4 ? in_shared<Word>(at(line_of(matrix), byte_of(matrix))) : four[matrix];
        }
      }
    }

    /// Tensor cores drop the 13 low bits. `cvt.rna` would leave a NaN that has no others to become
    /// infinite.
    __device__ __forceinline__ void round_to_tf32() {
#pragma unroll
      for (auto& held : words) {
#pragma unroll
        for (Word& word : held) word = std::isnan(bits_as<float>(word)) ? ~0U : word + 0x1000U;
      }
    }
  };

  template <int Down, int Across>
  __device__ __forceinline__ static void multiply(Sum (&sums)[Down][Across][4], auto& a, auto& b) {
    if constexpr (std::is_same_v<Element, tile::Tf32>) {
      a.round_to_tf32();
      b.round_to_tf32();
    }
    fragment::multiply<Element, OfB>(sums, a.words, b.words);
  }
};

/// f32 has no tensor-core instruction, so each lane reads the rows and columns of its own sums.
struct Singles {
  using Sum = float;
  static constexpr int element_bytes = 4;
  static constexpr int step_bytes = 8;
  static constexpr int depth = step_bytes / element_bytes;

  struct alignas(step_bytes) AlongK {
    float at[depth];
  };
  struct alignas(8) Neighbours {
    float first;
    float second;
  };

  template <class Share>
  struct Operand {
    static constexpr int count = Share::warp_lines / (Share::is_a ? 8 : 4);
    AlongK lines[count];

    static constexpr int line_of(int index) {
      return Share::is_a ? 8 * index : (index / 2 * 8) + (index % 2);
    }

    __device__ __forceinline__ static int lane_offset(int unit, int first) {
      const fragment::Place place = fragment::place_in_sums(fragment::lane(), 0);
      return Share::offset(unit, first + (Share::is_a ? place.line : place.along), 0);
    }

    __device__ __forceinline__ void load(int unit, int base, int step) {
      const auto at = [&](int known_unit, int index, int k) {
        return combined(base,
                        Share::offset(known_unit, line_of(index), (step * step_bytes) + (4 * k)));
      };
      if (unit == 0) {
#pragma unroll
        for (int index = 0; index < count; ++index)
          lines[index] = in_shared<AlongK>(at(0, index, 0));
        return;
      }
#pragma unroll
      for (int pair = 0; pair < count / 2 * depth; ++pair) {
        const int index = pair / depth * 2;
        const int k = pair % depth;
        const Neighbours both = Share::is_a ? Neighbours{in_shared<float>(at(4, index, k)),
                                                         in_shared<float>(at(4, index + 1, k))}
                                            : in_shared<Neighbours>(at(4, index, k));
        lines[index].at[k] = both.first;
        lines[index + 1].at[k] = both.second;
      }
    }
  };

  template <int Down, int Across>
  __device__ __forceinline__ static void multiply(Sum (&sums)[Down][Across][4], const auto& a,
                                                  const auto& b) {
#pragma unroll
    for (int k = 0; k < depth; ++k) {
#pragma unroll
      for (int index = 0; index < Down * Across * 4; ++index) {
        const int row = index / (2 * Across);
        const int column = index % (2 * Across);
        float& sum = sums[row / 2][column / 2][(row % 2 * 2) + (column % 2)];
        sum = std::fma(a.lines[row].at[k], b.lines[column].at[k], sum);
      }
    }
  }
};

/// f64, on tensor cores: each lane holds one k of every eighth line.
struct Doubles {
  using Sum = double;
  static constexpr int element_bytes = 8;
  static constexpr int step_bytes = fragment::depth_bytes;

  template <class Share>
  struct Operand {
    double values[Share::warp_lines / 8];

    __device__ __forceinline__ static int lane_offset(int unit, int first) {
      const fragment::Place place = fragment::place_in_a(fragment::lane(), 0);
      return Share::offset(unit, first + place.line, element_bytes * place.along);
    }

    __device__ __forceinline__ void load(int unit, int base, int step) {
#pragma unroll
      for (int index = 0; index < Share::warp_lines / 8; ++index) {
        const auto at = [&](int known_unit) {
          return combined(base, Share::offset(known_unit, 8 * index, step * step_bytes));
        };
        values[index] = in_shared<double>(unit == 0 ? at(0) : at(element_bytes));
      }
    }
  };

  template <int Down, int Across>
  __device__ __forceinline__ static void multiply(Sum (&sums)[Down][Across][4], const auto& a,
                                                  const auto& b) {
#pragma unroll
    for (int index = 0; index < 2 * Down * Across; ++index) {
      const int row = index / Across;
      double(&four)[4] = sums[row / 2][index % Across];
      ptx::mma(four[row % 2 * 2], four[(row % 2 * 2) + 1], a.values[row], b.values[index % Across]);
    }
  }
};

}  // namespace tilemul::cuda
