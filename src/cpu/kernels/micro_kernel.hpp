// The micro-kernels: a register tile, driven by a reader over a patch of a block. Vector structs
// that differ only in a dot instruction name the same `Base`, and so share their register tiles.
#pragma once

#include "cpu/kernels/register_tile.hpp"
#include "cpu/kernels/short_sums.hpp"

namespace tilemul::cpu {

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

  [[nodiscard]] bool is_one_block() const { return blocks_ == nullptr; }

 private:
  const BlockList* blocks_;
  const std::byte* a_;
  const std::byte* b_;
  Index depth_;
  Index block_ = 0;
  Index left_;
};

/// Takes the next few chunks a step of each at a time, so that their chains overlap. It leaves the
/// last in the clear `tile`, as far as whole steps go, and `addend` plus the others in `spare`, and
/// returns the k of those others.
template <class Tile, class Reader, int... Earlier>
[[gnu::always_inline]] inline Index overlap_chains(Tile& tile, Reader& reader, Index depth,
                                                   Rows addend, Rows spare,
                                                   std::integer_sequence<int, Earlier...> /*all*/) {
  constexpr Index most = sizeof...(Earlier) + 1;
  constexpr Index step = Reader::overlapped_step;
  // One chunk is not left to wait alone, unless it is short.
  const bool leaves_one =
      (depth - (chunk_depth * 3 / 4)) / chunk_depth == most && depth <= (most + 1) * chunk_depth;
  const Index whole =
      most == 2 ? 1 : std::min(ceil_div(depth, chunk_depth), most - Index{leaves_one}) - 1;
  const Index last = round_down(std::min(depth - (whole * chunk_depth), chunk_depth), step);
  // A copy of `tile` would keep it out of the registers.
  Tile earlier[] = {Tile((void(Earlier), tile.width()))...};
  (earlier[Earlier].clear(), ...);
  const auto take_later = [&](Index chain, Tile& later) __attribute__((always_inline)) {
    Reader ahead = reader;
    ahead.skip(chain * chunk_depth);
    ahead.take_step(later.sums);
  };
  for (Index left = chunk_depth; left > 0; left -= step) {
    if (left > chunk_depth - last) take_later(whole, tile);
    TILEMUL_EACH (chain, most - 2) {
      if (chain + 1 < whole) take_later(chain + 1, earlier[chain + 1]);
    }
    reader.take_step(earlier[0].sums);
  }
  reader.skip(((whole - 1) * chunk_depth) + last);
  if (addend.data != nullptr) earlier[0].add(addend);
  TILEMUL_EACH (chain, most - 2) {
    if (chain + 1 < whole) earlier[0].add(earlier[chain + 1]);
  }
  earlier[0].store(spare);
  return whole * chunk_depth;
}

/// Takes `depth` k into a tile, which is clear or holds unfinished chains, and adds each chain to
/// `addend` and the chains before it.
template <class Tile, class Reader>
[[gnu::always_inline]] inline void take_chains(Tile& tile, Reader& reader,
                                               BlockCursor<Reader> cursor, Index depth,
                                               Prefetcher* prefetcher, Rows addend, Rows spare) {
  constexpr Index chain_depth = Reader::reads.chain_depth;
  constexpr int chains = Reader::reads.chains[std::min(Tile::count, max_tile_rows) - 1];
  for (;; depth -= chain_depth, addend = spare) {
    if constexpr (requires { reader.take_chain(tile.sums, prefetcher); }) {
      reader.take_chain(tile.sums, prefetcher);
    } else {
      Index left = std::min(depth, chain_depth);  // NOLINT(misc-const-correctness)
      if constexpr (chains > 1) {
        if (depth > chain_depth && reader.may_overlap() && prefetcher == nullptr &&
            cursor.is_one_block()) {
          depth -= overlap_chains(tile, reader, depth, addend, spare,
                                  std::make_integer_sequence<int, chains - 1>());
          addend = spare;
          left = std::min(depth, chain_depth) & (Reader::overlapped_step - 1);
        }
      }
      in_turns(left, prefetcher, [&](Index turn) {
        turn = cursor.take(reader, turn);
        reader.multiply(tile.sums, turn);
        return turn;
      });
    }
    if (addend.data != nullptr) tile.add(addend);
    if (chain_depth == span_depth || depth <= chain_depth) return;
    tile.store(spare);
    tile.clear();
  }
}

/// A `MicroKernel`, if there is nothing `more` to make the reader with.
template <class Simd, int Height, int Vectors, class Reader, class... More>
[[gnu::flatten, gnu::nonnull(6)]] void multiply_patch(const Patch& __restrict patch,
                                                      const Walk& __restrict walk,
                                                      const std::byte* a, const std::byte* b,
                                                      std::byte* output,
                                                      const BlockInputs* __restrict inputs,
                                                      More... more) noexcept {
  using Tile = RegisterTile<typename Simd::Base, Height, Vectors, Reader::reads.reads_words,
                            Reader::reads.is_exact>;
  constexpr Index width = Vectors * Simd::lanes;
  const Index end = patch.column + (patch.column_tiles * width);
  alignas(cache_line) std::byte spare[Height * Tile::row_bytes];
  const Index all_depth = walk.depth * (inputs->blocks != nullptr ? inputs->blocks->count : 1);
  for (Index row = patch.row; row < patch.row + (patch.row_tiles * Height); row += Height) {
    const std::byte* const rows = a + (row * walk.a_row_stride);
    const std::byte* columns = b + patch.b_offset;
    Rows out = Rows{output, walk.out_stride}.at(row, patch.column * walk.out_element);
    for (Index column = patch.column; column < end;
         column += width, columns += patch.b_tile_step, out.data += width * walk.out_element) {
      const auto own = [&](Rows sums) { return sums.at(row, column * Tile::element); };
      const Rows addend = inputs->addend.data == nullptr ? Rows{} : own(inputs->addend);
      Reader reader({patch, walk, rows, columns, inputs, column, row, out}, more...);

      Tile tile(patch.width);
      if (Reader::reads.reads_words || inputs->chains.data == nullptr) {
        tile.clear();
      } else {
        tile.load(own(inputs->chains));
      }
      if (Reader::reads.fetches_sums && walk.fetches_sums) tile.prefetch_sums(out, addend);
      take_chains(tile, reader, {inputs->blocks, walk.depth, rows, columns}, all_depth,
                  inputs->prefetcher, addend, {spare, Tile::row_bytes});
      tile.template finish<Reader::reads.has_own_epilogue>(inputs->finish, row, column, out,
                                                           walk.out_element, spare);
    }
  }
}

/// Takes each chain from a function, through L1.
template <class Simd, int Height, int Vectors, bool Exact>
class CallingReader {
 public:
  using Sums = typename Simd::Vector[Height][Vectors];
  using Chain = Index (*)(const TileStart& at, Sums& sums) noexcept;
  static constexpr ReaderTraits reads{
      .chain_depth = Exact ? span_depth : chunk_depth, .reads_words = true, .is_exact = Exact};

  [[gnu::always_inline]] CallingReader(const TileStart& at, Chain chain) : at_(at), chain_(chain) {}

  [[gnu::always_inline]] void take_chain(Sums& sums, Prefetcher* /*prefetcher*/) {
    Sums taken;
    at_.segment += chain_(at_, taken);
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = taken[r][v]; });
  }

  template <class Reader>
  [[gnu::flatten]] static Index chain_of(const TileStart& at, Sums& sums) noexcept {
    return Reader(at).take_chain(sums, at.inputs->prefetcher);
  }

 private:
  TileStart at_;
  Chain chain_;
};

/// A `MicroKernel` that shares all but its reader with the others of its shape. That is a third of
/// the code, and leaves the loop over segments all the general registers.
template <class Simd, int Height, int Vectors, class Reader>
void multiply_patch_by_calls(const Patch& patch, const Walk& walk, const std::byte* a,
                             const std::byte* b, std::byte* out, const BlockInputs* inputs) {
  using Caller = CallingReader<typename Simd::Base, Height, Vectors, Reader::reads.is_exact>;
  if constexpr (requires { Reader::Quick::reads; }) {
    MicroKernel quick = &multiply_patch<Simd, Height, Vectors, typename Reader::Quick>;
    if constexpr (Reader::takes_short_sums) {
      if (has_short_sums(walk, *inputs))
        quick = &multiply_short_sums<Simd, Height, Vectors, typename Reader::Words>;
    }
    // NOLINTNEXTLINE(readability-avoid-return-with-void-value): a tail call
    if (inputs->segments->are_regular) return quick(patch, walk, a, b, out, inputs);
  }
  // A direct call might be inlined.
  const auto shared =
      opaque(&multiply_patch<typename Simd::Base, Height, Vectors, Caller, typename Caller::Chain>);
  shared(patch, walk, a, b, out, inputs, &Caller::template chain_of<Reader>);
}

/// Takes a short list of blocks into a tile, and adds beta times what `target` holds.
template <class Tile, class Reader>
[[gnu::always_inline]] inline void reduce_blocks(Tile& tile, Reader& reader, const Walk& walk,
                                                 const BlockInputs& inputs, const std::byte* a,
                                                 const std::byte* b, std::byte* target) {
  for (Index block = 1;; ++block) {
    reader.multiply(tile.sums, walk.depth);
    if (block == inputs.blocks->count) break;
    reader.aim(a + inputs.blocks->a[block], b + inputs.blocks->b[block]);
  }
  if (inputs.finish == nullptr) return;
  const Rows old{target, walk.out_stride};
  // Some cores have pipes for additions beside those of the FMAs.
  if (std::bit_cast<std::uint64_t>(inputs.finish->beta) == std::bit_cast<std::uint64_t>(1.0)) {
    tile.add(old);
  } else {
    tile.add_scaled(static_cast<typename Tile::Scalar>(inputs.finish->beta), old);
  }
}

template <class Simd, bool FetchesAhead, class Tile>
[[gnu::always_inline]] inline void write_short_tile(const Tile& tile, const Walk& walk,
                                                    std::byte* target, bool streams) {
  const Rows rows{target, walk.out_stride};
  if (FetchesAhead && walk.out_ahead != 0 && !streams)
    tile.template prefetch_rows<false>(rows, walk.out_ahead);
  streams ? stream_rows<Simd>(tile.sums, rows) : tile.store(rows);
}

/// Only the main tiles of f32 write enough of a large C to be worth the code.
template <class Simd, int Height, int Vectors>
inline constexpr bool short_tile_streams =
    StreamsLines<Simd> && SinglePrecision<Simd> && Vectors == Simd::main_vectors && Height > 5;

/// A `MicroKernel` for at most one chunk, with no inputs but blocks and beta if it `Reduces`. It is
/// apart from the general one because setting up for those takes as long as a whole 8 x 8 x 8
/// product.
template <class Simd, int Height, int Vectors, class Reader, bool Reduces>
[[gnu::flatten]] void multiply_short_patch(const Patch& __restrict patch,
                                           const Walk& __restrict walk, const std::byte* a,
                                           const std::byte* b, std::byte* out,
                                           const BlockInputs* __restrict inputs) {
  using Tile = RegisterTile<typename Simd::Base, Height, Vectors, false, false>;
  a += patch.row * walk.a_row_stride;
  out += (patch.row * walk.out_stride) + (patch.column * Tile::element);
  constexpr bool can_stream = !Reduces && short_tile_streams<Simd, Height, Vectors>;
  const bool streams =
      can_stream && streams_to<Simd>(walk, out) && patch.width == Vectors * Simd::lanes;
  for (Index rows_left = patch.row_tiles;;) {
    const std::byte* columns = b + patch.b_offset;
    std::byte* target = out;
    for (Index columns_left = patch.column_tiles;;) {
      // A masked store would stall the load that soon follows it.
      Tile tile(Vectors == 1 && !Reduces && walk.out_padded ? Simd::lanes : patch.width);
      tile.clear();
      Reader reader({patch, walk, a, columns, nullptr, 0});
      if constexpr (Reduces) {
        reduce_blocks(tile, reader, walk, *inputs, a, columns, target);
      } else {
        reader.multiply(tile.sums, walk.depth);
      }
      write_short_tile<Simd, (!Reduces && Vectors == Simd::main_vectors && Height > 2)>(
          tile, walk, target, streams);
      if (--columns_left == 0) break;
      columns += patch.b_tile_step;
      target += Tile::row_bytes;
    }
    if (--rows_left == 0) break;
    a += Height * walk.a_row_stride;
    out += Height * walk.out_stride;
  }
  if constexpr (can_stream) {
    if (streams) Simd::finish_streaming();
  }
}

}  // namespace tilemul::cpu
