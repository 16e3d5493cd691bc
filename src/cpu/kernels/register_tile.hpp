// The register tile: a few rows of a few vectors of sums, and their way to the output.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"
#include "cpu/kernels/readers/reader.hpp"

namespace tilemul::cpu {

/// Each operation reads all it needs before the next one writes, so an overlapping last vector, or
/// a bias that is the output, does no harm. An `Exact` tile holds the bits of i32.
template <class Simd, int Height, int Vectors, bool OfWords, bool Exact>
class RegisterTile {
 public:
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  static constexpr int count = Height * Vectors;
  static constexpr Index element = sizeof(Scalar);
  static constexpr Index row_bytes = Vectors * Simd::lanes * element;

  Vector sums[Height][Vectors];

  [[gnu::always_inline]] explicit RegisterTile(Index width) : width_(width) {}

  [[nodiscard, gnu::always_inline]] Index width() const { return width_; }

  [[gnu::always_inline]] void clear() {
    update([](Vector, int) { return Vector{}; });
  }

  [[gnu::always_inline]] void load(Rows source) {
    combine(source.data, source.stride, [](Vector, Vector loaded, int) { return loaded; });
  }

  [[gnu::always_inline]] void add(Rows source) {
    combine(source.data, source.stride,
            [](Vector sum, Vector loaded, int) { return sum_of<Exact>(loaded, sum); });
  }

  [[gnu::always_inline]] void add(const RegisterTile& other) {
    for_each_sum<Height, Vectors>(
        [&](int r, int v) { sums[r][v] = sum_of<Exact>(sums[r][v], other.sums[r][v]); });
  }

  [[gnu::always_inline]] void add_scaled(Scalar factor, Rows source) {
    const Vector factors = Simd::splat(factor);
    combine(source.data, source.stride,
            [&](Vector sum, Vector loaded, int) { return rare_fma(factors, loaded, sum); });
  }

  [[gnu::always_inline]] void store(Rows target) const {
    const auto store_rows = [&](bool masks) {
      TILEMUL_EACH (r, Height) {
        TILEMUL_EACH (v, Vectors - int{masks}) Simd::store(target.data + offset(v), sums[r][v]);
        if (masks) Simd::store_first(target.data + offset(last), sums[r][last], live());
        target.data = opaque(target.data + target.stride);
      }
    };
    masked() ? store_rows(true) : store_rows(false);
  }

  /// Writes the tile at `row` and `column` of its block. `spare` has room for it.
  template <bool HasOwnEpilogue = false>
  [[gnu::always_inline]] void finish(const Finish* steps, Index row, Index column, Rows out,
                                     Index out_element, std::byte* spare) {
    // The tiles that only serve edges, or a few rows, share the code of their shape.
    if constexpr (HasOwnEpilogue && Height > (OfWords ? 2 : 4) && Vectors == Simd::main_vectors) {
      // So does the rarest epilogue.
      if (!Exact || steps == nullptr || !steps->stays_i32) [[likely]] {
        finish_here(steps, row, column, out, out_element, spare);
        return;
      }
    }
    store(steps == nullptr ? out : Rows{spare, row_bytes});
    if (steps != nullptr) finish_in_parts(spare, *steps, row, column, out, out_element);
  }

  /// Lines that lie `ahead` may be another worker's, so only the tile's own are fetched to write.
  template <bool Own>
  [[gnu::always_inline]] void prefetch_rows(Rows target, Index ahead = 0) const {
    std::intptr_t row = std::bit_cast<std::intptr_t>(target.data) + ahead;
    TILEMUL_EACH (r, Height) {
      TILEMUL_EACH (line, ceil_div(row_bytes, cache_line)) {
        const Index offset = ((line + 1) * cache_line) - element;
        Own ? prefetch_to_write(row, offset) : prefetch<Into::l1>(row, offset);
      }
      row = opaque(row + target.stride);
    }
  }

  [[gnu::always_inline]] void prefetch_sums(Rows out, Rows addend) const {
    prefetch_rows<true>(out);
    if (addend.data != nullptr && addend.data != out.data) prefetch_rows<true>(addend);
  }

  /// The same for a tile that lies in `spare`.
  [[gnu::noinline, gnu::flatten]] static void finish_from(std::byte* spare, Index width,
                                                          const Finish& steps, Index row,
                                                          Index column, Rows out,
                                                          Index out_element) {
    RegisterTile tile(width);
    tile.load({spare, row_bytes});
    tile.finish_here(&steps, row, column, out, out_element, spare);
  }

 private:
  using Math = Elementary<Simd>;
  static constexpr int last = Vectors - 1;
  static constexpr bool moves_back = Vectors > 1 && !OfWords;

  [[gnu::always_inline]] void finish_here(const Finish* steps, Index row, Index column, Rows out,
                                          Index out_element, std::byte* spare) {
    if (steps != nullptr) apply(*steps, row, column * element, out);
    // One conversion for each type serves every shape of tile, by way of L1.
    const Encoder encode = steps != nullptr ? steps->encode : nullptr;
    store(encode != nullptr ? Rows{spare, row_bytes} : out);
    if (encode != nullptr) [[unlikely]] {
      encode({{spare, row_bytes}, Height, width_, steps->saturates}, out.data, out.stride,
             out_element);
    }
  }

  /// A few rows at a time, so that most shapes share their code.
  template <int First = 0>
  [[gnu::always_inline]] void finish_in_parts(std::byte* spare, const Finish& steps, Index row,
                                              Index column, Rows out, Index out_element) const {
    constexpr int rows = std::min<int>(std::bit_floor(unsigned{Height - First}), 4);
    RegisterTile<Simd, rows, Vectors, (OfWords && Vectors > 1), Exact>::finish_from(
        spare + (First * row_bytes), width_, steps, row + First, column, out.at(First, 0),
        out_element);
    if constexpr (First + rows < Height)
      finish_in_parts<First + rows>(spare, steps, row, column, out, out_element);
  }

  [[gnu::always_inline]] void with_bias(const Finish& steps, Index row, Index column_bytes,
                                        const auto& function) {
    const std::byte* const bias = steps.bias;
    const Index stride = steps.bias_row_stride;
    if (steps.bias_varies_by_column) {
      combine(bias + (row * stride) + column_bytes, stride, function);
    } else {
      update([&](Vector sum, int r) {
        return function(sum, Simd::broadcast(bias + ((row + r) * stride)), r);
      });
    }
  }

  [[gnu::always_inline]] void apply(const Finish& steps, Index row, Index column_bytes, Rows out) {
    if constexpr (Exact) {
      if (steps.stays_i32) [[unlikely]] {
        with_bias(steps, row, column_bytes,
                  [](Vector sum, Vector bias, int) { return saturated_sum(sum, bias); });
        return;
      }
      if (steps.bias_joins_sum) [[unlikely]] {
        with_bias(steps, row, column_bytes,
                  [](Vector sum, Vector bias, int) { return rounded_sum(sum, bias); });
      } else {
        update([](Vector sum, int) { return rounded(Whole(sum)); });
      }
    }
    const Vector alpha = Math::constant(steps.alpha);
    if (steps.row_factors != nullptr) {
      const std::byte* const by_row = steps.row_factors + (row * element);
      combine(steps.column_factors + column_bytes, 0, [&](Vector sum, Vector factors, int r) {
        return sum * (alpha * (Simd::broadcast(by_row + (r * element)) * factors));
      });
    } else if (steps.alpha != 1) {
      update([&](Vector sum, int) { return sum * alpha; });
    }
    if (steps.bias != nullptr && !(Exact && steps.bias_joins_sum))
      with_bias(steps, row, column_bytes, [](Vector sum, Vector bias, int) { return sum + bias; });
    if (steps.beta != 0) add_scaled(static_cast<Scalar>(steps.beta), out);
    if (steps.clamps) {
      const Vector lowest = Math::constant(steps.lowest);
      const Vector highest = Math::constant(steps.highest);
      update([&](Vector sum, int) { return Math::at_most(Math::at_least(sum, lowest), highest); });
    }
    if (steps.requantizes) [[unlikely]] {
      const Vector scale = Math::constant(steps.out_scale);
      const Vector zero_point = Math::constant(steps.out_zero_point);
      update([&](Vector sum, int) { return (sum / scale) + zero_point; });
    }
  }

  using Whole = VectorOf<std::int32_t, Simd::lanes>;

  /// An emulated FMA is long, and an epilogue can afford to call it.
  static Vector rare_fma(Vector a, Vector b, Vector sum) {
    if constexpr (EmulatesFma<Simd>) return Simd::compact_fma(a, b, sum);
    return Simd::fma(a, b, sum);
  }

  static Vector rounded(auto whole) { return __builtin_convertvector(whole, Vector); }

  /// The sum of two i32 may not fit one, but those of their halves fit f32.
  static Vector rounded_sum(Vector first, Vector second) {
    const auto a = Whole(first);
    const auto b = Whole(second);
    return rare_fma(rounded((a >> 16) + (b >> 16)), Math::constant(0x1p16),
                    rounded((a & 0xFFFF) + (b & 0xFFFF)));
  }

  static Vector saturated_sum(Vector first, Vector second) {
    const auto a = Whole(first);
    const auto sum = Whole(sum_of<true>(first, second));
    return Vector(((a ^ sum) & (Whole(second) ^ sum)) < 0 ? (a >> 31) ^ 0x7FFF'FFFF : sum);
  }

  [[nodiscard, gnu::always_inline]] Index live() const { return width_ - (last * Simd::lanes); }
  [[nodiscard, gnu::always_inline]] bool masked() const {
    return !moves_back && live() < Simd::lanes;
  }

  [[nodiscard, gnu::always_inline]] Index offset(int vector) const {
    return (moves_back && vector == last ? width_ - Simd::lanes : vector * Simd::lanes) * element;
  }

  template <class Function>
  [[gnu::always_inline]] void update(const Function& function) {
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = function(sums[r][v], r); });
  }

  template <class Function>
  [[gnu::always_inline]] void combine(const std::byte* source, Index stride,
                                      const Function& function) {
    TILEMUL_EACH (r, Height) {
      TILEMUL_EACH (v, Vectors) {
        const std::byte* const at = source + offset(v);
        // Where a mask costs nothing, it saves a branch.
        const bool masks = v == last && !moves_back && (MasksLanes<Simd> || masked());
        sums[r][v] = function(sums[r][v], masks ? Simd::load_first(at, live()) : Simd::load(at), r);
      }
      source = opaque(source + stride);
    }
  }

  Index width_;
};

}  // namespace tilemul::cpu
