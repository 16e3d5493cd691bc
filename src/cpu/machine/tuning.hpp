// What the planner knows of a microarchitecture. No result depends on any of it.
#pragma once

#include <span>
#include <string_view>

#include "cpu/machine/features.hpp"

namespace tilemul::cpu {

struct Tuning {
  std::string_view name;
  /// Whether its choices come from timing this library on such a CPU.
  bool is_measured = false;
  /// The usual sizes, until they are detected. Other cores share L3, so no more of it than this is
  /// counted on.
  Caches caches;

  /// Bytes per cycle: of FMAs, in at most two vectors, and of one core's reads beyond its caches.
  double fma_bytes = 128;
  double far_bandwidth = 8;
  /// Broadcasts from memory into 512 bits per cycle, which bound a tile of one vector.
  double broadcasts = 2;
  /// Cycles: the wait for the first line of a run from memory; and, where two tiles meet in a row
  /// of C, for the lines that the other core's prefetches took.
  double memory_latency = 200;
  double border_cost = 300;

  /// The most vectors of a register tile for a row or two against panels from memory.
  Index widest_tile = 8;
  /// The most rows that stream words in one pass over two panels, rather than two over four.
  Index two_panel_rows = 0;
  /// The most that a stream of floats prefetches at once.
  Index most_bytes_per_turn = 4 * kibibyte;
  /// The part of L2 that a block of B takes.
  double block_share = 0.5;
  /// Past this many passes over B, it is read from a block in the cache rather than streamed.
  Index streamed_passes = 4;
  /// The counts of rows that pass over B's own rows in 512 bits with no help but fetches into L1,
  /// which needs a prefetcher that follows dozens of streams; and the same if each pass decodes B.
  Range unaided_rows = {};
  Range unaided_decoding_rows = {};
  /// The most that do so over a B in L2, rather than over a copy of it.
  Index unaided_rows_in_l2 = 0;
  /// For up to 512 rows, they do so too if B's own are whole lines, and at most this long.
  Index uncopied_row_bytes = 0;
  /// The most rows of f32 that do so in 256 bits.
  Index unaided_rows_in_256_bits = 0;
  /// The counts that instead go down a few of its columns at a time.
  Range descending_rows_from_l3 = {};
  Range descending_rows_from_memory = {};
  /// The k that unaided rows take at a time, unless B comes from memory.
  Index unaided_depth = 64;
  /// The counts of rows of f32 that take a B from memory faster with the prefetcher after all.
  Range prefetched_rows = {};
  /// The most columns of B that rows of A stream past with no prefetcher.
  Index unaided_columns = 0;
  /// The most rows and columns of C together whose dense operands of floats come from L3 with none.
  Index unaided_lines = 0;
  /// Up to this K, blocks of floats lose more to the prefetcher's turns than they gain.
  Index unfetched_depth = 64;
  /// The longest rows of A that the hardware does not follow from beyond L2, against words.
  Index unfollowed_row_bytes = 0;
  /// A tile that takes no more k than this from memory fetches the next tile's columns into L1,
  /// rather than its own next rows.
  Index short_far_walk = 16;
  /// Whether one row is faster along B's own rows, with its chains in L1, than down its columns.
  bool sweeps_lone_row = false;
  /// The most rows of floats that pass over a widened chunk in L1, rather than over a block in L2.
  Index float_rows_in_l1 = 32;
  /// Whether scaled integers do so however many rows they have.
  bool scaled_in_l1 = true;
  /// Whether blocks are made so shallow that an A which is read across its rows stays in L1.
  bool crosswise_a_in_l1 = true;
  /// Whether large products of floats go by deep blocks, rather than by wide ones.
  bool floats_in_deep_blocks = false;
  /// Whether they do so in 512 bits even if A is beyond L3, in tiles whose rows of it are not.
  bool cuts_a_to_fit_l3 = false;
  /// Up to this K, so do those with few columns.
  Index narrow_deep_depth = 0;
  /// The largest A that is read across its rows in place, with no prefetcher, though they are long.
  Index crosswise_a_bytes = 0;
  /// The counts of rows that go against B's own rows by small blocks, whose tiles fetch the next.
  Range later_rows_from_memory = {};
  Range later_rows_from_l3 = {};
  /// With more rows than this, and at least these columns, other products against B's own rows
  /// go by deep blocks too; and whether, in 512 bits, even if B comes from memory.
  Index rows_for_copying = 256;
  Index columns_for_copying = 0;
  bool copies_from_memory = false;
  /// Whether L1 has too few ways for a tile's rows of A that all fall into one of its sets.
  bool stages_aliased_rows = true;
  /// Whether many lines are best transposed in 512 bits, even for one row or if they share a set.
  bool always_transposes_wide = false;
  /// Whether 512 bits also suit seven or eight rows against such lines, and short rows of C.
  bool prefers_full_width = false;
  /// Whether shuffles of 512 bits have ports beside the FMAs', so that a narrow C gains from quads.
  bool takes_quads = false;
  /// The most rows that take long, separate dot products where the order is free: in 512 bits, and
  /// in fewer.
  Index dotted_rows = 4;
  Index dotted_rows_in_256_bits = 2;
  /// Whether a tile's runs along K from beyond L2 gain from fetching the next tile's in order.
  bool fetches_next_runs = false;
  /// Whether a block of B that is about to be packed gains from the prefetcher, if L3 has it.
  bool fetches_codes_from_l3 = true;
  /// Whether the shallow kernel's tile of two vectors is as fast as the main one for bytes.
  bool prefers_shallow_bytes = false;
  /// Whether memory serves a few panels faster side by side than one after another.
  bool fetches_side_by_side = false;
  /// Whether a B that is read in place from beyond L1 gains from being prefetched into it; and
  /// whether even separate dot products do.
  bool fetches_b_into_l1 = false;
  bool fetches_dots_into_l1 = false;
  /// Whether memory takes whole lines faster if they bypass the caches.
  bool streams_large_outputs = false;
  /// The widest elements, in bits, of words that up to four rows prefetch though they decode
  /// nothing.
  Index fetched_bits = 8;

  /// An operand this large comes from memory.
  [[nodiscard]] Index far_bytes() const { return caches.l3 * 3 / 8; }
  [[nodiscard]] Index block_bytes() const {
    return static_cast<Index>(real(caches.l2) * block_share);
  }
};

std::span<const Tuning> tuning_rows();

/// The row of this CPU, with those of the `detected` sizes that are not zero.
Tuning tuning_for(const CpuFeatures& features, const Caches& detected);

}  // namespace tilemul::cpu
