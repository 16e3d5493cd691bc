// One worker's loops over the blocks of a tile, for the panel kernels.
#pragma once

#include "cpu/panel_blocking.hpp"
#include "cpu/tile_worker.hpp"

namespace tilemul::cpu {

class PanelMultiplier final : public TileWorker {
 public:
  PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace, int worker);

 private:
  void sum(Range depth, Rows target) override;
  void cut_segments(Range depth);
  void stage_a(Range depth);
  void stage_b(Range depth, Range columns);
  void stage_parameters_of_b(Range depth, Range columns);
  /// Runs `kernel`, or else the family's own, on `rows` of the tile.
  void run_kernel(PanelKernel kernel, PanelJob& job, Range rows, Index first_panel) const;
  [[nodiscard]] Range strip_at(Index row) const;
  /// Each panel once from memory, with all the rows passing over it.
  void stream_panels(Index panels) const;
  /// Each strip of rows over all the panels. If `finished` has columns, the strips go on to C.
  void pass_strips(Index panels, Range finished) const;

  const PanelFamily& family_;
  SegmentCuts cuts_;
  PanelBuffers buffers_;
  bool compensates_;
  /// For the current block, and all of the tile's rows.
  PanelJob job_{};
};

}  // namespace tilemul::cpu
