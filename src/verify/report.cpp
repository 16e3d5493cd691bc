// A `CheckReport` in words.
#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "tilemul/check.hpp"

namespace tilemul {
namespace {

std::string number(double value, int digits) { return text(std::setprecision(digits), value); }

std::string verdict_of(const CheckReport& report) {
  const char* const right =
      report.must_be_equal ? "equal to the exact product" : "within the error bound";
  if (report.passed()) {
    const bool undecided = 2 * (report.unbounded + report.loose) > report.elements;
    return text(undecided ? "UNDECIDED" : "PASS", ": all ", report.elements, " elements are ",
                right, "\n");
  }
  if (report.failed_by_cause) {
    return text("FAIL: ", report.bad, " of ", report.elements,
                " elements have the errors of a known bug, though within the worst-case bound\n");
  }
  std::string line = text("FAIL: ", report.bad, " of ", report.elements, " elements ",
                          report.bad == 1 ? "is" : "are", " not ", right);
  if (report.bad_nans > 0) line += text("; NaN: ", report.bad_nans);
  if (report.bad_zeros > 0) line += text("; zero: ", report.bad_zeros);
  return line + "\n";
}

std::string worst_of(const CheckReport& report, const CheckedElement& worst) {
  if (report.must_be_equal && report.passed()) return "";
  // Enough digits to tell the ends of the interval from the result.
  int digits = 7;
  while (digits < 17 && !report.passed() &&
         (number(worst.result, digits) == number(worst.low, digits) ||
          number(worst.result, digits) == number(worst.high, digits))) {
    ++digits;
  }
  if (report.must_be_equal) digits = 16;
  std::string line = text("worst: ", worst.index, " is ", number(worst.result, digits),
                          ", expected ", number(worst.expected, digits));
  if (report.must_be_equal || !std::isfinite(worst.expected)) return line + "\n";
  line += text(", allowed ", number(worst.low, digits), " to ", number(worst.high, digits));
  if (std::isfinite(worst.ratio)) line += text(" (", number(worst.ratio, 3), " of the bound)");
  return line + "\n";
}

std::string picture_of(const TileMap& map, Index matrices) {
  std::string lines = "'.' is a good tile, 'x' has bad elements, '#' is mostly bad\n";
  const auto width = static_cast<int>(text((map.tiles_down - 1) * map.tile.rows).size());
  for (Index down = 0; down < map.tiles_down; ++down) {
    lines += text("  row ", std::setw(width), down * map.tile.rows, "  ");
    for (Index across = 0; across < map.tiles_across; ++across) {
      const Index size =
          Range{0, map.rows}.slice(down * map.tile.rows, map.tile.rows).size() *
          Range{0, map.columns}.slice(across * map.tile.columns, map.tile.columns).size();
      const Index bad = map.bad_in(down, across);
      lines +=
          std::string_view(".x#")[bad == 0 ? 0 : 1 + static_cast<int>(2 * bad > size * matrices)];
    }
    lines += "\n";
  }
  return lines;
}

std::string map_of(const TileMap& map, Index elements) {
  Range down{map.tiles_down, 0};
  Range across{map.tiles_across, 0};
  Index count = 0;
  for (Index tile = 0; tile < std::ssize(map.bad); ++tile) {
    if (map.bad[tile] == 0) continue;
    ++count;
    down = {std::min(down.begin, tile / map.tiles_across), (tile / map.tiles_across) + 1};
    across = {std::min(across.begin, tile % map.tiles_across),
              std::max(across.end, (tile % map.tiles_across) + 1)};
  }
  const auto span = [](Range tiles, Index side, Index size) {
    return text(tiles.begin * side, " to ",
                Range{0, size}.slice((tiles.end - 1) * side, side).end - 1);
  };
  const std::string line =
      text("tiles: ", count, " of ", map.bad.size(), " of ", map.tile.rows, "x", map.tile.columns,
           count == 1 ? " is" : " are", " bad, within rows ", span(down, map.tile.rows, map.rows),
           " and columns ", span(across, map.tile.columns, map.columns), "\n");
  const bool fits = map.bad.size() > 1 && map.tiles_across <= 128 && map.tiles_down <= 128;
  return fits ? line + picture_of(map, elements / (map.rows * map.columns)) : line;
}

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr std::array<std::string_view, 11> names{"none",
                                                   "transposed_output",
                                                   "dropped_k_tail",
                                                   "dropped_k_block",
                                                   "repeated_k_block",
                                                   "missing_bias",
                                                   "doubled_bias",
                                                   "int16_saturation",
                                                   "rounded_operands",
                                                   "accumulation_in_16_bits",
                                                   "truncated_output"};
  const auto index = static_cast<std::size_t>(cause);
  if (index >= names.size()) fail("cause number ", index, " is unknown");
  return names[index];
}

std::string CheckReport::summary() const {
  std::string lines = verdict_of(*this);
  if (worst) lines += worst_of(*this, *worst);
  if (unbounded > 0) {
    lines += text("warning: ", unbounded,
                  " elements were not judged, because their sums can overflow\n");
  }
  if (loose > 0) {
    lines +=
        text("warning: the bound of ", loose, " elements is wider than their usual size; give the ",
             "kernel's longest chain, or test a smaller K\n");
  }
  if (cause != Cause::none) {
    lines += text(
        passed() ? "warning: the errors are unusually large; likely cause: " : "likely cause: ",
        evidence, "\n");
  }
  if (!passed()) lines += map_of(map, elements);
  return lines;
}

}  // namespace tilemul
