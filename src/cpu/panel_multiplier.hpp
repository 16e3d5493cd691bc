// One worker's loops over the blocks of a tile, for the panel kernels.
#pragma once

#include "cpu/panel_staging.hpp"
#include "cpu/tile_worker.hpp"

namespace tilemul::cpu {

class PanelMultiplier final : public TileWorker {
 public:
  PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);

 private:
  void sum(Range depth, Rows target) override;
  /// `job.prefetch` is as for the block's first panel.
  void run_kernels(PanelJob& job, Range rows, Range panels) const;
  [[nodiscard]] bool takes_any_rows(Index rows) const;
  [[nodiscard]] Range strip_at(Index row) const;
  /// Each panel once from memory, with all the rows passing over it.
  void stream_panels(Index panels) const;
  /// Each strip of rows over all the panels. If `finished` has columns, the strips go on to C.
  void pass_strips(Index panels, Range finished) const;

  const PanelFamily& family_;
  /// For the current block, and all of the tile's rows.
  PanelJob job_{};
  PanelStaging staging_;
};

}  // namespace tilemul::cpu
