// The cutting of a batch of outputs into tiles, and the order in which they are numbered.
#pragma once

#include "base/arithmetic.hpp"

namespace tilemul {

struct Tile {
  /// Which product of the batch.
  Index item = 0;
  Range rows;
  Range columns;
};

/// Some rows of one product of a grouped batch.
struct RowGroup {
  Index item = 0;
  Range rows;
};

/// One axis cut into `parts` pieces of whole granules, which differ by at most one granule.
struct AxisCut {
  Index size = 0;
  Index granule = 1;
  Index parts = 1;

  [[nodiscard]] constexpr Index granules() const { return ceil_div(size, granule); }

  [[nodiscard]] constexpr Range part(Index index) const {
    if (parts == 1) return {0, size};
    // One granule each needs no division, which a GPU notices.
    if ((parts - 1) * granule < size && size <= parts * granule)
      return Range{0, size}.slice(index * granule, granule);
    const Range share = even_share(granules(), parts, index);
    return Range{0, size}.slice(share.begin * granule, share.size() * granule);
  }

  [[nodiscard]] constexpr Index largest() const {
    if (parts == 1) return size;
    const Index whole = ceil_div(granules(), parts) * granule;
    return whole < size ? whole : size;
  }
};

/// Tiles are numbered down a band of `band` tile rows, then across it, then band by band, so that
/// neighbours in time share operands in the cache.
struct TileGrid {
  Index batch = 1;
  AxisCut rows;
  AxisCut columns;
  Index band = 1;
  /// If not null, the batch is these ragged groups, each of them one row of tiles.
  const RowGroup* groups = nullptr;

  [[nodiscard]] constexpr Index count() const { return batch * rows.parts * columns.parts; }

  [[nodiscard]] constexpr Tile tile(Index number) const {
    const Index per_item = rows.parts * columns.parts;
    if (groups != nullptr) {
      const RowGroup& group = groups[number / per_item];
      return {group.item, group.rows, columns.part(number % per_item)};
    }
    if (per_item == 1) return {number, rows.part(0), columns.part(0)};
    const Index in_item = number % per_item;
    const Index per_band = band * columns.parts;
    const Range band_rows = Range{0, rows.parts}.slice(in_item / per_band * band, band);
    const Index in_band = in_item % per_band;
    return {number / per_item, rows.part(band_rows.begin + (in_band % band_rows.size())),
            columns.part(in_band / band_rows.size())};
  }
};

}  // namespace tilemul
