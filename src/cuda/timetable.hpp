// A product's tiles and their sharing, in the form that a kernel walks without dividing.
#pragma once

#include <algorithm>

#include "cuda/divisor.hpp"
#include "schedule/stream_k.hpp"
#include "schedule/tile_grid.hpp"

namespace tilemul::cuda {

/// For a grid whose tiles are one granule each, and a split of one round.
class Timetable {
 public:
  constexpr Timetable(const TileGrid& grid, const WorkSplit& split)
      : is_small_(grid.count() <= INT32_MAX / grid.band),
        rows_(grid.rows),
        columns_(grid.columns),
        per_item_(grid.rows.parts * grid.columns.parts),
        per_band_(grid.band * grid.columns.parts),
        band_(grid.band),
        last_band_(((grid.rows.parts - 1) % grid.band) + 1),
        sharers_(std::max(split.sharers, 1)),
        chunks_(split.chunks) {}

  /// As `TileGrid::tile`.
  [[nodiscard]] constexpr Tile tile(Index number) const {
    return is_small_ ? tile_at(static_cast<int>(number)) : tile_at(number);
  }

  /// `Number` holds the count of tiles, with a band to spare.
  template <class Number>
  [[nodiscard]] constexpr Tile tile_at(Number number) const {
    const auto value = [](const Divisor& divisor) { return static_cast<Number>(divisor.value()); };
    const Number item = number / per_item_;
    const Number in_item = number - (item * value(per_item_));
    const Number bands = in_item / per_band_;
    const Number in_band = in_item - (bands * value(per_band_));
    const Number top = bands * value(band_);
    const bool is_last = top + value(band_) >= static_cast<Number>(rows_.parts);
    const Number column = is_last ? in_band / last_band_ : in_band / band_;
    const Number row = top + in_band - (column * (is_last ? value(last_band_) : value(band_)));
    return {item, part_of(rows_, row), part_of(columns_, column)};
  }

  /// As `Cursor(split, worker, 0)`.
  [[nodiscard]] constexpr Cursor cursor(const WorkSplit& split, int worker) const {
    if (worker >= split.sharers) return {split, {}, {0, split.chunks}, 0};
    const Index all = split.shared_tiles() * split.chunks;
    const Range units{all * worker / sharers_, all * (worker + 1) / sharers_};
    return {split, units, {0, split.chunks}, units.begin / chunks_};
  }

 private:
  static constexpr Range part_of(const AxisCut& cut, Index index) {
    return Range{0, cut.size}.slice(index * cut.granule, cut.granule);
  }

  bool is_small_;
  AxisCut rows_;
  AxisCut columns_;
  Divisor per_item_;
  Divisor per_band_;
  Divisor band_;
  Divisor last_band_;
  Divisor sharers_;
  Divisor chunks_;
};

}  // namespace tilemul::cuda
