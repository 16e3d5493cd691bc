// One worker's loops over the blocks of a tile, for the panel kernels.
#pragma once

#include "cpu/run/tile_worker.hpp"
#include "cpu/stage/panel_staging.hpp"

namespace tilemul::cpu {

class PanelMultiplier final : public TileWorker {
 public:
  PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);

 private:
  void sum(Range depth, Rows target) override;
  /// `job.prefetch` is as for the block's first panel.
  void run_kernels(PanelJob& job, Range rows, Range panels) const;
  void run_kernels_into(PanelJob& job, Range rows, Range panels, Rows out) const;
  [[nodiscard]] bool takes_any_rows(Index rows) const;
  /// How many panels of a block may go straight to C.
  [[nodiscard]] Index whole_panels(Range depth, Range columns) const;
  [[nodiscard]] Range strip_at(Index row) const;
  /// Each panel once from memory, with all the rows passing over it.
  void stream_panels(Index panels) const;
  /// Each strip of rows over all the panels. The strips of `finished` go on to C.
  void pass_strips(Index panels, Range finished) const;
  /// `rows` are counted within the tile.
  void finish_rest(Range rows, Range columns) const;

  const PanelFamily& family_;
  /// For the current block, and all of the tile's rows.
  PanelJob job_{};
  PanelStaging staging_;
  bool sums_are_output_;
  /// How many of the block's panels the kernels write to C themselves, and where.
  Index direct_panels_ = 0;
  Rows direct_;
};

}  // namespace tilemul::cpu
