// The register tile: the one template behind every kernel.
#pragma once

#include "cpu/kernels/readers/dots.hpp"
#include "cpu/kernels/readers/floats.hpp"

namespace tilemul::cpu {

/// In the order of `Access`.
template <class Simd, int Height, int Vectors, Access Walking, Encoding From>
using ReaderFor = std::tuple_element_t<
    static_cast<std::size_t>(Walking),
    std::tuple<InterleavedReader<Simd, Height, Vectors, From>,
               InterleavedReader<Simd, Height, Vectors, Encoding::bf16_even, Encoding::bf16_odd>,
               ColumnReader<Simd, Height, Vectors, From>, ChunkReader<Simd, Height, Vectors, From>,
               DotReader<Simd, Height, Vectors, From>>>;

/// `Height` rows of `Vectors` vectors of sums. Each operation reads all it needs before the next
/// one writes, so an overlapping last vector, or a bias that is the output, does no harm.
template <class Simd, int Height, int Vectors>
class RegisterTile {
 public:
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  static constexpr Index element = sizeof(Scalar);
  static constexpr Index row_bytes = Vectors * Simd::lanes * element;

  Vector sums[Height][Vectors];

  [[gnu::always_inline]] explicit RegisterTile(Index width) : width_(width) {}

  [[gnu::always_inline]] void clear() {
    update([](Vector, int, int) { return Vector{}; });
  }

  [[gnu::always_inline]] void load(Rows source) {
    combine(source.data, source.stride, [](Vector, Vector loaded) { return loaded; });
  }

  [[gnu::always_inline]] void add(const std::byte* source, Index stride) {
    combine(source, stride, [](Vector sum, Vector loaded) { return loaded + sum; });
  }

  [[gnu::always_inline]] void finish(const Finish& finish, Index row, Index column, Rows out) {
    if (finish.alpha != 1) {
      const auto alpha = static_cast<Scalar>(finish.alpha);
      update([&](Vector sum, int, int) { return sum * alpha; });
    }
    if (finish.bias != nullptr) {
      const Index stride = finish.bias_row_stride;
      const std::byte* bias = finish.bias + (row * stride);
      if (finish.bias_varies_by_column) {
        add(bias + (column * element), stride);
      } else {
        update([&](Vector sum, int r, int) { return sum + Simd::broadcast(bias + (r * stride)); });
      }
    }
    if (finish.beta != 0) add_scaled(static_cast<Scalar>(finish.beta), out);
  }

  [[gnu::always_inline]] void add_scaled(Scalar factor, Rows source) {
    const Vector factors = Simd::splat(factor);
    combine(source.data, source.stride,
            [&](Vector sum, Vector loaded) { return Simd::fma(factors, loaded, sum); });
  }

  [[gnu::always_inline]] void store(Rows target) const {
    if (masked()) {
      TILEMUL_UNROLL
      for (int r = 0; r < Height; ++r) {
        Simd::store_first(target.data, sums[r][0], width_);
        target.data = opaque(target.data + target.stride);
      }
      return;
    }
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      TILEMUL_UNROLL
      for (int v = 0; v < Vectors; ++v) Simd::store(target.data + offset(v), sums[r][v]);
      target.data = opaque(target.data + target.stride);
    }
  }

  [[gnu::always_inline]] void prefetch_rows(Rows target) const {
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      TILEMUL_UNROLL
      for (Index line = 0; line < row_bytes; line += cache_line) {
        prefetch<Into::l1>(reinterpret_cast<std::intptr_t>(target.data) + (r * target.stride) +
                           line + cache_line - element);
      }
    }
  }

 private:
  [[nodiscard, gnu::always_inline]] bool masked() const {
    return Vectors == 1 && width_ < Simd::lanes;
  }

  [[nodiscard, gnu::always_inline]] Index offset(int vector) const {
    const bool movable = Vectors > 1 && vector + 1 == Vectors;
    return (movable ? width_ - Simd::lanes : vector * Simd::lanes) * element;
  }

  template <class Function>
  [[gnu::always_inline]] void update(const Function& function) {
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      TILEMUL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = function(sums[r][v], r, v);
    }
  }

  template <class Function>
  [[gnu::always_inline]] void combine(const std::byte* source, Index stride,
                                      const Function& function) {
    TILEMUL_UNROLL
    for (int r = 0; r < Height; ++r) {
      TILEMUL_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = function(sums[r][v], masked() ? Simd::load_first(source, width_)
                                                   : Simd::load(source + offset(v)));
      }
      source = opaque(source + stride);
    }
  }

  Index width_;
};

/// A reader's place among the blocks of a batch-reduce. Any other walk is one block.
template <class Reader>
class BlockCursor {
 public:
  [[gnu::always_inline]] BlockCursor(const BlockList* blocks, Index depth, const std::byte* a,
                                     const std::byte* b)
      : blocks_(blocks), a_(a), b_(b), depth_(depth), left_(depth) {}

  /// Takes up to `wanted` k, as far as they lie together, and returns how many.
  [[gnu::always_inline]] Index take(Reader& reader, Index wanted) {
    if constexpr (requires { reader.aim(a_, b_); }) {
      if (blocks_ == nullptr) return wanted;
      if (left_ == 0) {
        ++block_;
        left_ = depth_;
        reader.aim(a_ + blocks_->a[block_], b_ + blocks_->b[block_]);
      }
      wanted = std::min(wanted, left_);
      left_ -= wanted;
    }
    return wanted;
  }

 private:
  const BlockList* blocks_;
  const std::byte* a_;
  const std::byte* b_;
  Index depth_;
  Index block_ = 0;
  Index left_;
};

/// One tile of a patch, at `row` and `column` of its block.
template <class Tile, class Reader>
[[gnu::always_inline]] inline void multiply_tile(Tile& tile, Reader& reader,
                                                 BlockCursor<Reader> cursor, Index depth, Index row,
                                                 Index column, Rows out, const Extras& extras) {
  const Index column_bytes = column * Tile::element;
  Rows addend = extras.addend.data == nullptr ? Rows{} : extras.addend.at(row, column_bytes);
  if (extras.chains.data == nullptr) {
    tile.clear();
  } else {
    tile.load(extras.chains.at(row, column_bytes));
  }
  Prefetcher* const prefetcher = extras.prefetcher;
  if (prefetcher != nullptr && depth >= chunk_depth / 2) {
    tile.prefetch_rows(out);
    if (addend.data != nullptr && addend.data != out.data) tile.prefetch_rows(addend);
  }
  alignas(cache_line) std::byte earlier_chunks[sizeof tile.sums];
  for (;;) {
    Index left = std::min(depth, Reader::chain_depth);
    depth -= left;
    do {
      Index turn = left;
      if (prefetcher != nullptr && !prefetcher->done()) {
        prefetcher->take_turn();
        turn = std::min(left, prefetch_period);
      }
      turn = cursor.take(reader, turn);
      reader.multiply(tile.sums, turn);
      left -= turn;
    } while (left > 0);
    if (addend.data != nullptr) tile.add(addend.data, addend.stride);
    if (depth == 0) break;
    addend = {earlier_chunks, Tile::row_bytes};
    tile.store(addend);
    tile.clear();
  }
  if (extras.finish != nullptr) tile.finish(*extras.finish, row, column, out);
  tile.store(out);
}

/// A `Kernel`.
template <class Simd, int Height, int Vectors, Access Walking, Encoding From>
[[gnu::flatten]] void multiply_patch(const Patch& patch, const Walk& walk, const std::byte* a,
                                     const std::byte* b, std::byte* out, const Extras* extras) {
  using Tile = RegisterTile<Simd, Height, Vectors>;
  const Index depth = walk.depth * (extras->blocks != nullptr ? extras->blocks->count : 1);
  for (Index i = 0; i < patch.row_tiles; ++i) {
    const Index row = patch.row + (i * Height);
    for (Index j = 0; j < patch.column_tiles; ++j) {
      const Index column = patch.column + (j * Vectors * Simd::lanes);
      Tile tile(patch.width);
      const std::byte* const rows = a + (row * walk.a_row_stride);
      const std::byte* const columns = b + patch.b_offset + (j * patch.b_tile_step);
      ReaderFor<Simd, Height, Vectors, Walking, From> reader(patch, walk, rows, columns);
      multiply_tile(tile, reader, {extras->blocks, walk.depth, rows, columns}, depth, row, column,
                    Rows{out, walk.out_stride}.at(row, column * Tile::element), *extras);
    }
  }
}

/// A `Kernel` for at most one chunk, with no extras but blocks and beta if it `Reduces`. It is
/// apart from the general one because setting up for those takes as long as a whole 8 x 8 x 8
/// product.
template <class Simd, int Height, int Vectors, bool Reduces>
[[gnu::flatten]] void multiply_short_patch(const Patch& patch, const Walk& walk, const std::byte* a,
                                           const std::byte* b, std::byte* out,
                                           const Extras* extras) {
  using Tile = RegisterTile<Simd, Height, Vectors>;
  a += patch.row * walk.a_row_stride;
  out += (patch.row * walk.out_stride) + (patch.column * Tile::element);
  for (Index rows_left = patch.row_tiles;;) {
    const std::byte* columns = b + patch.b_offset;
    std::byte* target = out;
    for (Index columns_left = patch.column_tiles;;) {
      Tile tile(patch.width);
      tile.clear();
      InterleavedReader<Simd, Height, Vectors, native_encoding<Simd>> reader(patch, walk, a,
                                                                             columns);
      for (Index block = 1;; ++block) {
        reader.multiply(tile.sums, walk.depth);
        if (!Reduces || block == extras->blocks->count) break;
        reader.aim(a + extras->blocks->a[block], columns + extras->blocks->b[block]);
      }
      if (Reduces && extras->finish != nullptr) {
        tile.add_scaled(static_cast<typename Tile::Scalar>(extras->finish->beta),
                        {target, walk.out_stride});
      }
      tile.store({target, walk.out_stride});
      if (--columns_left == 0) break;
      columns += patch.b_tile_step;
      target += Tile::row_bytes;
    }
    if (--rows_left == 0) return;
    a += Height * walk.a_row_stride;
    out += Height * walk.out_stride;
  }
}

}  // namespace tilemul::cpu
