// What a product's plan is and why, and how three schedules would share its tiles out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tilemul/options.hpp"
#include "tilemul/target.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// A worker's work on one range of K of some tiles: either one shared tile, or several whole ones.
struct Stint {
  std::int64_t first_tile;
  std::int64_t tiles;
  /// From one of those tiles' numbers to the next.
  std::int64_t tile_step;
  std::int64_t k_begin;
  std::int64_t k_end;
};

/// One schedule, as a model: every k of every tile takes the same time, and nothing else takes any.
struct TILEMUL_API Timeline {
  /// "data_parallel", "split_k", "stream_k" or "blaze".
  std::string name;
  std::int64_t tiles = 0;
  std::int64_t depth = 0;
  /// Each worker's stints, in order.
  std::vector<std::vector<Stint>> workers;

  /// The time of a stint, and of the busiest worker, in whole tiles.
  [[nodiscard]] double time_of(const Stint& stint) const;
  [[nodiscard]] double duration() const;
  /// The share of all the workers' time, until the last is done, that they are busy.
  [[nodiscard]] double utilisation() const;
  [[nodiscard]] int idle_workers() const;
  /// The tiles that are cut along K, and the partial sums that have to be added up for them.
  [[nodiscard]] std::int64_t shared_tiles() const;
  [[nodiscard]] std::int64_t partial_sums() const;
};

/// The numbers that the Blaze example derives for its kernel.
struct BlazeTiling {
  NestedTiles tiles;
  std::int64_t whole_tiles;
  std::int64_t split_tiles;
  /// Of each split tile, and the depth of one.
  std::int64_t slices;
  std::int64_t slice_depth;
  /// Whether its epilogue takes the path for padded rows.
  bool pads_rows;
};

/// The wording of its strings is not an interface.
struct Explanation {
  std::string kernel;
  std::string kernel_reason;
  std::string blocking;
  /// The name of the timeline that would run, and why. It is empty if nothing would.
  std::string schedule;
  std::string schedule_reason;
  std::int64_t workspace_bytes = 0;
  /// The timelines' tile, and the step at which they may cut K.
  TileShape tile{};
  /// data_parallel, split_k and stream_k on that tile, after "blaze" if that is modelled.
  std::vector<Timeline> timelines;
  std::optional<BlazeTiling> blaze;
};

/// The plan of `matmul` on this CPU; no data is read. `tile` changes the timelines, not the plan.
TILEMUL_API Explanation explain(const ConstView& a, const ConstView& b, const View& c,
                                const Options& options = {},
                                std::optional<TileShape> tile = std::nullopt);

/// A product for the Stream-K example of Huawei's Blaze library.
struct BlazeProblem {
  /// M, N and K.
  TileShape size;
  TypeTriple types{Type::f16, Type::f16, Type::f16};
  bool transpose_a = false;
  bool transpose_b = false;
  /// By default the target's.
  std::optional<int> cores = std::nullopt;
  /// Each replaces what Blaze would choose.
  std::optional<std::int64_t> tile_m = std::nullopt;
  std::optional<std::int64_t> tile_n = std::nullopt;
  std::optional<std::int64_t> inner_k = std::nullopt;
  std::optional<TileShape> outer = std::nullopt;
  std::optional<std::int64_t> outer_b_depth = std::nullopt;
  int buffers = 2;
};

/// Models that example's tiling on an Ascend target. It says nothing about the chip's bits or
/// speed. Throws with the message of `check_tiles` if the types or the tiles break one of its
/// rules.
TILEMUL_API Explanation explain(const Target& target, const BlazeProblem& problem);

}  // namespace tilemul
