// What the readers share. A reader takes a register tile's operands in along K, in one of two ways:
// - `multiply(sums, depth)` takes the next k, a multiple of its step but in the last call;
// - `take_chain(sums, prefetcher)` takes the segments to the end of a chain, and returns how many.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// `opaque` for a vector, where a set needs it. Otherwise g++ moves sums about within a loop.
template <class Simd>
[[gnu::always_inline]] inline auto pinned(auto vector) {
  if constexpr (requires { Simd::pinned(vector); }) vector = Simd::pinned(vector);
  return vector;
}

/// A vector of B that so many `Rows` use. Otherwise g++ loads it again for each of a few.
template <class Simd, int Rows>
[[gnu::always_inline]] inline auto shared_by(auto vector) {
  return Rows > 1 && Rows <= 3 ? pinned<Simd>(vector) : vector;
}

/// Fetches every line of a run of these `Bytes` into L1, however it is aligned.
template <Index Bytes>
[[gnu::always_inline]] inline void prefetch_run(const std::byte* base, Index offset) {
  const std::intptr_t first = opaque(std::bit_cast<std::intptr_t>(base) + offset);
  TILEMUL_EACH (line, (Bytes / cache_line) + 1)
    prefetch<Into::l1>(first, std::min(line * cache_line, Bytes - 1));
}

/// Fetches as many runs along K as a tile has, which follow its own. It goes through them in four
/// long streams, which memory serves faster than many short ones.
template <int Runs = 16>
class NextRuns {
 public:
  [[gnu::always_inline]] NextRuns(const Walk& walk, const std::byte* first, Index stride)
      : at_(walk.fetches_next_runs ? std::bit_cast<std::intptr_t>(first) + (Runs * stride) : 0),
        quarter_(Runs / 4 * stride) {}

  /// For a step that takes these `Bytes` of each run.
  template <Index Bytes>
  [[gnu::always_inline]] void fetch() {
    constexpr Index share = Runs / 4 * Bytes;
    if (at_ == 0) return;
    std::intptr_t stream = at_;
    TILEMUL_EACH (quarter, 4) {
      TILEMUL_EACH (line, share / cache_line) prefetch<Into::l2>(stream, line * cache_line);
      stream = opaque(stream + quarter_);
    }
    at_ += share;
  }

 private:
  std::intptr_t at_;
  Index quarter_;
};

struct ReaderTraits {
  /// The k that it sums from zero before they join the earlier ones.
  Index chain_depth = chunk_depth;
  Index prefetch_period = 16;
  /// Words are padded to whole panels, so a last vector is read whole and stored under a mask.
  bool reads_words = false;
  bool is_exact = false;
  /// Whether it is called for each chain, from a micro-kernel that others share.
  bool is_called = false;
  /// Whether a tile is long enough to repay prefetching the rows of its sums.
  bool fetches_sums = true;
  /// Whether a tile of the main width may be so short in K as to repay an epilogue of its own.
  bool has_own_epilogue = true;
  /// Whether it follows `Walk::b_ahead`.
  bool shares_fetching = false;
  /// Whether it follows `Walk::fetches_next_runs`.
  bool fetches_next_runs = false;
  /// For more than one, it has `may_overlap`, `skip`, and `take_step` of its `overlapped_step`.
  Chains chains = {};
};

/// A register tile at its first k, where its reader is made.
struct TileStart {
  const Patch& patch;
  const Walk& walk;
  const std::byte* a;
  const std::byte* b;
  /// Null for a micro-kernel that ignores them.
  const BlockInputs* inputs;
  /// Within the block.
  Index column;
  Index row = 0;
  Rows out = {};
  /// The first to be taken in, by a reader that has such.
  Index segment = 0;

  [[nodiscard]] Index near_ahead() const {
    const Index misalignment = std::bit_cast<std::intptr_t>(b) | walk.b_misalignment;
    return (misalignment & (cache_line - 1)) == 0 ? 0 : walk.b_near_ahead;
  }

  /// From a panel of elements of these `bits` to the half of the next that this pass fetches.
  [[nodiscard]] Index half_ahead(Index bits) const {
    return walk.b_ahead + (row == 0 ? 0 : walk.depth * bits);
  }
};

/// Whether whole lines of the output from here on are best written past the caches.
template <class Simd>
[[gnu::always_inline]] inline bool streams_to(const Walk& walk, const std::byte* out) {
  return StreamsLines<Simd> && walk.streams_out &&
         (std::bit_cast<std::intptr_t>(out) | walk.out_stride) % cache_line == 0;
}

/// For a tile of whole, aligned cache lines.
template <class Simd, class Sum, int Height, int Vectors>
[[gnu::always_inline]] inline void stream_rows(const Sum (&sums)[Height][Vectors], Rows target) {
  using Vector = typename Simd::Vector;
  if constexpr (StreamsLines<Simd>) {
    TILEMUL_EACH (r, Height) {
      TILEMUL_EACH (v, Vectors)
        Simd::stream(target.data + (v * sizeof(Vector)), Vector(sums[r][v]));
      target.data = opaque(target.data + target.stride);
    }
  }
}

template <int Height, int Vectors, class Function>
[[gnu::always_inline]] inline void for_each_sum(const Function& function) {
  TILEMUL_EACH (r, Height) {
    TILEMUL_EACH (v, Vectors) function(r, v);
  }
}

/// Calls `add(r, v, a(r), b(v))` for every sum. The shorter side of the tile waits in registers
/// while the longer one streams past it.
template <int Height, int Vectors, class A, class B, class Add>
[[gnu::always_inline]] inline void outer_product(const A& a, const B& b, const Add& add) {
  if constexpr (Vectors <= Height) {
    decltype(b(0)) held[Vectors];
    TILEMUL_EACH (v, Vectors) held[v] = b(v);
    TILEMUL_EACH (r, Height) {
      const auto row = a(r);
      TILEMUL_EACH (v, Vectors) add(r, v, row, held[v]);
    }
  } else {
    decltype(a(0)) held[Height];
    TILEMUL_EACH (r, Height) held[r] = a(r);
    TILEMUL_EACH (v, Vectors) {
      const auto column = b(v);
      TILEMUL_EACH (r, Height) add(r, v, held[r], column);
    }
  }
}

/// Takes in `depth` k by calls of `take(most k)`, which returns how many it took. The prefetcher
/// has a turn before each period of them until it is done.
template <class Take>
[[gnu::always_inline]] inline void in_turns(Index depth, Prefetcher* prefetcher, const Take& take) {
  do {
    Index turn = depth;
    if (prefetcher != nullptr && !prefetcher->done()) {
      prefetcher->take_turn();
      turn = std::min(depth, prefetcher->period);
    }
    depth -= take(turn);
  } while (depth > 0);
}

/// The rows of A that one tile broadcasts from. `InHalves`, the lower rows share the offsets of the
/// upper ones, which spares registers.
template <class Simd, int Height, bool InHalves = false>
struct Broadcasts {
  const std::byte* at;
  Index depth_stride;
  static constexpr int spanned = InHalves ? (Height + 1) / 2 : Height;
  Index row_offsets[spanned + int{spanned < Height}];

  [[gnu::always_inline]] Broadcasts(const std::byte* a, Index row_stride, Index k_stride)
      : at(a), depth_stride(k_stride) {
    TILEMUL_EACH (r, spanned + int{spanned < Height})
      row_offsets[r] = r == 0 ? 0 : opaque(r * row_stride);
  }

  /// The offsets seem to change too, or g++ would add each constant to them outside the loop.
  [[gnu::always_inline]] void advance(Index bytes) {
    at = opaque(at + bytes);
    TILEMUL_EACH (r, spanned - 1) row_offsets[r + 1] = opaque(row_offsets[r + 1]);
  }

  [[nodiscard, gnu::always_inline]] typename Simd::Vector get(int row, int k) const {
    const bool folds = k == 0 || __builtin_constant_p(depth_stride) != 0;
    const std::byte* const column = at + (k * depth_stride);
    if constexpr (spanned < Height) {
      if (row >= spanned)
        return Simd::broadcast(opaque(column + row_offsets[spanned]) + row_offsets[row - spanned]);
    }
    return Simd::broadcast((folds ? column : opaque(column)) + row_offsets[row]);
  }
};

}  // namespace tilemul::cpu
