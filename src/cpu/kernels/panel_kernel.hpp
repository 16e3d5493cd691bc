// The kernels that read B in packed panels: those for 8 and 4 bits, which apply its scales, and
// those of the bf16 dot instructions.
//
// K is cut into segments, within which no scale or zero point changes and no chunk ends. A kernel
// computes a few rows times whole panels, so its output must have room for them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "cpu/kernels/passes.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu {

/// These kernels take in this many k at a time: a whole word of any narrow type.
inline constexpr Index step_depth = 8;

struct Segment {
  /// Its first step, counted within the block, and the k at the start of it that are not its own.
  std::int32_t first_step;
  std::int32_t skipped;
  /// From the start of that step.
  std::int32_t depth;
  /// Which of each operand's scales and zero points it uses, counted within the block.
  std::int32_t a_group;
  std::int32_t b_group;
  bool ends_chain;

  [[nodiscard]] Index steps() const { return ceil_div(depth, step_depth); }
  [[nodiscard]] bool is_ragged() const { return skipped > 0 || depth % step_depth != 0; }
};

/// What a kernel takes A as. An integer A has its zero points subtracted, and each of its rows
/// holds segment after segment: the steps, with zeros for the k that are not its own, then a
/// `RowTerms`.
enum class AForm : std::uint8_t {
  floats,
  /// 16 bits each, paired as the even and the odd bytes of B's words are.
  pairs_for_bytes,
  /// 16 bits each, paired as the nibbles of the two halves of B's words are.
  pairs_for_nibbles,
  /// i8, grouped as the low and the high nibbles of B's words are.
  quads_for_nibbles,
  /// i8 in order of k. A code that would not fit is lowered by its row's `RowTerms::correction`.
  quads_for_bytes,
  /// The same, with each segment and its terms padded to the rows of AMX's tiles.
  lines_for_bytes,
  /// As they are. For a tile unit, zeros follow up to a whole row of a tile.
  bf16,
};

/// An AMX tile has this many rows of this many bytes.
inline constexpr Index tile_height = 16;
inline constexpr Index tile_row_bytes = 64;

/// What a kernel needs to know about one segment of one row of an integer A.
struct RowTerms {
  float scale;
  float minus_sum;
  /// In 16 bits: minus the sum of the products of each even k with the next. In bytes: what each
  /// code still lacks.
  std::uint32_t correction;
};

constexpr bool is_integer_form(AForm form) { return form != AForm::floats && form != AForm::bf16; }
constexpr bool is_byte_form(AForm form) {
  return form >= AForm::quads_for_nibbles && form <= AForm::lines_for_bytes;
}

constexpr Index a_step_bytes(AForm form) {
  if (form == AForm::floats) return 4 * step_depth;
  return is_byte_form(form) ? step_depth : 2 * step_depth;
}

/// A segment is padded to a multiple of this many steps.
constexpr Index step_unit(AForm form) {
  return form >= AForm::lines_for_bytes ? tile_row_bytes / a_step_bytes(form) : 1;
}

constexpr Index terms_bytes(AForm form) {
  if (form == AForm::lines_for_bytes) return tile_row_bytes;
  return is_integer_form(form) ? sizeof(RowTerms) : 0;
}

/// Which k of its step an integer form holds at `place`.
constexpr unsigned k_at(AForm form, unsigned place) {
  if (form == AForm::pairs_for_bytes) return (place & 4U) + (place % 2 * 2) + (place / 2 % 2);
  if (form == AForm::pairs_for_nibbles) return (place % 2 * 4) + (place / 2);
  return form == AForm::quads_for_nibbles ? (place % 4 * 2) + (place / 4) : place;
}

/// Scales and zero points are f32. An integer kernel given no scales is exact, and writes i32.
struct PanelJob {
  Rows a;
  Index rows;
  const std::byte* b;
  Index b_panel_stride;
  /// In units of the kernel's own width.
  Index tiles;
  /// Whether a byte form's corrections may be other than zero.
  bool a_is_lowered;
  Index b_segment_bytes;
  std::span<const Segment> segments;
  /// A row for each group. A float kernel takes both or neither. A byte form needs zero points
  /// with scales, and on a tile unit.
  Rows b_scales;
  Rows b_zero_points;
  /// The sum of the earlier chunks, or null.
  Rows addend;
  Rows out;
  /// In each step, a little is prefetched for each panel. The address moves on by `prefetch_step`.
  std::intptr_t prefetch;
  Index prefetch_panel_stride;
  Index prefetch_step;
};

using PanelKernel = void (*)(const PanelJob& job);

/// Rewrites packed panels, the rows of `words`, as a staged family reads them: segment by segment.
using Expander = void (*)(Rows words, Index panels, std::span<const Segment> segments, Rows target);

/// Rewrites rows of an integer A in one form. A form of 16 bits is given whole f32 numbers, less
/// their zero points, and a byte form the codes. The target's rows need a vector to spare.
struct Narrowing {
  Rows values;
  Index rows;
  std::span<const Segment> segments;
  /// One f32 for each group of each row, or null.
  Rows scales;
  Rows zero_points;
  bool is_unsigned;
  Rows target;
};

using Narrower = void (*)(const Narrowing& job);

/// Registers that a thread must set up before it runs a kernel, and give back afterwards.
struct TileUnit {
  void (*configure)();
  void (*release)();
};

inline constexpr int max_panel_rows = 6;
/// For 1, 2, ... rows; null where there is none.
using PanelKernels = std::array<PanelKernel, max_panel_rows>;

/// One row of the table: the kernels for one type of B and one form of A.
struct PanelFamily {
  std::string_view isa;
  Type type;
  AForm a_form;
  /// Null unless A is an integer.
  Narrower narrow = nullptr;
  /// Null if B is read as it is packed.
  Expander expand = nullptr;
  /// The bytes of one step of one panel, as the kernels read it.
  Index b_step_bytes = 0;
  /// And those that follow each segment.
  Index b_segment_bytes = 0;
  /// What the kernels add to each code of B, and so must be added to its zero point.
  int code_offset = 0;
  /// Of a multiply-add, and of an element of B in each pass, as multiply-adds of f32.
  double multiply_cost = 1;
  double decode_cost = 0;
  /// The most rows of one pass over B.
  Index height = 0;
  /// Of one panel, and of `wide_panels`.
  PanelKernels kernels = {};
  PanelKernels wide = {};
  Index wide_panels = 1;
  /// Of two and of three panels, for what four leave over; or null.
  std::array<PanelKernels, 2> between = {};
  /// It takes any number of rows. With float A, only it takes a last segment that ends in a step.
  PanelKernel any_rows = nullptr;
  const TileUnit* unit = nullptr;

  /// The width of the kernel that takes `height` rows.
  [[nodiscard]] Index full_panels() const {
    return kernels[0] == nullptr || wide[static_cast<std::size_t>(height - 1)] != nullptr
               ? wide_panels
               : 1;
  }
};

struct PanelSet {
  std::string_view isa;
  std::span<const PanelFamily> families;
  /// The set that this one adds to, or null. The last has a staged family of 16 bits for each
  /// integer type.
  const PanelSet* base;

  [[nodiscard]] const PanelFamily* find(Type type, AForm form, bool staged) const {
    for (const PanelFamily& family : families) {
      if (family.type == type && family.a_form == form && (family.expand != nullptr) == staged) {
        return &family;
      }
    }
    return base == nullptr ? nullptr : base->find(type, form, staged);
  }
};

}  // namespace tilemul::cpu
