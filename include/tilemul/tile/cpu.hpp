// Tiles on the CPU: one thread holds a whole tile, as floats, in its first-level cache.
#pragma once

#include <algorithm>

#include "tilemul/tile/cpu_vectors.hpp"
#include "tilemul/tile/matrix.hpp"

namespace tilemul::tile::inline TILEMUL_TILE_TARGET {

/// There are none.
inline void wait_for_other_holders() {}

template <Role Of, class Element, int Rows, int Columns>
class Storage {
 public:
  static_assert(Rows * Columns <= 128 * 128,
                "on the CPU a tile lives on the stack, and has at most 128 x 128 elements");
  static_assert(!Byte<Element> || (Of == Role::a ? Columns : Rows) <= 256,
                "on the CPU a tile of integers is at most 256 deep, which floats sum exactly");

  using Value = ValueOf<Element>;
  /// How many elements this thread holds.
  static constexpr int held = Rows * Columns;

  [[nodiscard]] static constexpr int row_of(int index) { return index / Columns; }
  [[nodiscard]] static constexpr int column_of(int index) { return index % Columns; }

  [[nodiscard]] Value get(int index) const { return static_cast<Value>(values_[place(index)]); }
  void set(int index, Value value) {
    values_[place(index)] = static_cast<Kept>(value_of(element_of<Element>(value)));
  }

  /// False if the tile must be read element by element.
  template <class T>
  [[gnu::always_inline]] bool load_whole(const Matrix<T>& matrix, Index row, Index column) {
    if constexpr (std::is_same_v<Kept, float>) {
      if (!matrix.holds(row, column, Rows, Columns)) return false;
      const T* const first = matrix.at(row, column);
      // A kernel usually goes on along K, which is too far for the hardware to foresee.
      const bool lines_are_k = (matrix.order == Order::row_major) == (Of == Role::b);
      constexpr int depth = Of == Role::b ? Rows : Columns;
      const Index ahead = lines_are_k ? depth * matrix.leading : std::max(2 * depth, 64);
      if (matrix.order == Order::row_major) {
        copy_lines<Rows, Columns>(first, matrix.leading, ahead);
      } else if constexpr (Of == Role::a) {
        by_columns_ = true;
        copy_lines<Columns, Rows>(first, matrix.leading, ahead);
      } else {
        copy_turned(first, matrix.leading, ahead);
      }
      return true;
    }
    return false;
  }

  template <class A, class B, int Depth>
  [[gnu::always_inline]] void add_product(const Storage<Role::a, A, Rows, Depth>& a,
                                          const Storage<Role::b, B, Depth, Columns>& b) {
    if (a.by_columns_) {
      add_blocks<Depth, 1, Rows>(a.values_, b.values_);
    } else {
      add_blocks<Depth, Depth, 1>(a.values_, b.values_);
    }
  }

 private:
  template <Role, class, int, int>
  friend class Storage;

  using Kept = std::conditional_t<Of == Role::sums, Value, float>;

  [[nodiscard]] int place(int index) const {
    return Of == Role::a && by_columns_ ? (column_of(index) * Rows) + row_of(index) : index;
  }

  template <class T>
  [[gnu::always_inline]] static void prefetch(const T* element, Index ahead) {
    // As a number, since it may lie past the matrix.
    const auto address = reinterpret_cast<std::intptr_t>(element) + (ahead * Index{sizeof(T)});
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

  template <int Lines, int Length, class T>
  [[gnu::always_inline]] void copy_lines(const T* first, Index leading, Index ahead) {
    constexpr int lanes = simd::lanes_for(Length);
#pragma GCC unroll 4
    for (int line = 0; line < Lines; ++line) {
      const T* const from = first + (line * leading);
      prefetch(from, ahead);
#pragma GCC unroll 4
      for (int at = 0; at < Length; at += lanes)
        simd::store(values_ + (line * Length) + at, simd::widen<Element, lanes>(from + at));
    }
  }

  template <class T>
  [[gnu::always_inline]] void copy_turned(const T* first, Index leading, Index ahead) {
    constexpr int lanes = simd::lanes_for(std::gcd(Rows, Columns));
    for (int column = 0; column < Columns; column += lanes) {
      for (int row = 0; row < Rows; row += lanes) {
        simd::Vector<float, lanes> block[lanes];
#pragma GCC unroll 16
        for (int line = 0; line < lanes; ++line) {
          const T* const from = first + ((column + line) * leading) + row;
          if (row == 0) prefetch(from, ahead);
          block[line] = simd::widen<Element, lanes>(from);
        }
        simd::transpose<lanes>(block);
#pragma GCC unroll 16
        for (int line = 0; line < lanes; ++line)
          simd::store(values_ + ((row + line) * Columns) + column, block[line]);
      }
    }
  }

  /// Half of the registers hold sums, and the rest operands.
  template <int Depth, int RowStep, int DepthStep>
  [[gnu::always_inline]] void add_blocks(const float* a, const float* b) {
    constexpr int lanes = simd::lanes_for(Columns);
    constexpr int width = std::gcd(Columns / lanes, simd::registers / 8);
    constexpr int height = std::gcd(Rows, simd::registers / 2 / width);
    for (int row = 0; row < Rows; row += height) {
      for (int column = 0; column < Columns; column += width * lanes) {
        simd::Vector<float, lanes> sums[height * width];
        const auto each_sum = [&](const auto& visit) {
#pragma GCC unroll 16
          for (int sum = 0; sum < height * width; ++sum)
            visit(sums[sum], row + (sum / width), column + (sum % width * lanes));
        };
        each_sum([&](auto& sum, int r, int c) {
          sum = std::is_same_v<Value, float> ? simd::load<float, lanes>(values_ + (r * Columns) + c)
                                             : simd::Vector<float, lanes>{};
        });
#pragma GCC unroll 2
        for (int k = 0; k < Depth; ++k) {
          each_sum([&](auto& sum, int r, int c) {
            sum = simd::multiply_add(a[(r * RowStep) + (k * DepthStep)],
                                     simd::load<float, lanes>(b + (k * Columns) + c), sum);
          });
        }
        each_sum([&](auto& sum, int r, int c) { keep<lanes>(values_ + (r * Columns) + c, sum); });
      }
    }
  }

  template <int Lanes>
  [[gnu::always_inline]] static void keep(Kept* at, simd::Vector<float, Lanes> sums) {
    if constexpr (std::is_same_v<Value, float>) {
      simd::store(at, sums);
    } else {
      // Unsigned, so that it wraps around as the GPU's sums do.
      using Bits = simd::Vector<std::uint32_t, Lanes>;
      using Wholes = simd::Vector<std::int32_t, Lanes>;
      simd::store(
          at, simd::load<std::uint32_t, Lanes>(at) + Bits(__builtin_convertvector(sums, Wholes)));
    }
  }

  alignas(64) Kept values_[held];
  /// A is only ever broadcast, so it need not be turned.
  bool by_columns_ = false;
};

}  // namespace tilemul::tile::inline TILEMUL_TILE_TARGET
