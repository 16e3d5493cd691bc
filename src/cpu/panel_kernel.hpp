// The kernels for a B of 8 or 4 bits, which read it in packed panels and apply its scales.
//
// K is cut into segments, within which no scale or zero point changes and no chunk ends. A kernel
// computes a few rows times whole panels, so its output must have room for them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/passes.hpp"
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
};
inline constexpr std::size_t a_form_count = 4;

/// What a kernel needs to know about one segment of one row of an integer A.
struct RowTerms {
  float scale;
  float minus_sum;
  /// Of the products of each even k with the next; only for the forms of 16 bits.
  std::uint32_t minus_sum_of_pairs;
};

constexpr Index a_step_bytes(AForm form) {
  return std::array<Index, a_form_count>{32, 16, 16, 8}[static_cast<std::size_t>(form)];
}

/// Which k of its step an integer form holds at `place`.
constexpr unsigned k_at(AForm form, unsigned place) {
  if (form == AForm::pairs_for_bytes) return (place & 4U) + (place % 2 * 2) + (place / 2 % 2);
  if (form == AForm::pairs_for_nibbles) return (place % 2 * 4) + (place / 2);
  return (place % 4 * 2) + (place / 4);
}

/// Scales and zero points are f32. An integer kernel given no scales is exact, and writes i32.
struct PanelJob {
  Rows a;
  Index rows;
  const std::byte* b;
  Index b_panel_stride;
  /// In units of the kernel's own width.
  Index tiles;
  std::span<const Segment> segments;
  /// A row for each group. A float kernel takes both or neither, and one that
  /// multiplies bytes always takes zero points.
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

/// Turns rows of whole f32 numbers into one integer form. `scales` has one for each group of each
/// row, or is null.
using Narrower = void (*)(Rows values, Index rows, std::span<const Segment> segments, Rows scales,
                          Rows target);

inline constexpr int max_panel_rows = 4;

/// One row of the table: the kernels for one type of B and one form of A.
struct PanelFamily {
  Type type;
  AForm a_form;
  /// Null if B is read as it is packed.
  Expander expand;
  /// The bytes of one step of one panel, as the kernels read it.
  Index b_step_bytes;
  /// And those that follow each segment.
  Index b_segment_bytes;
  /// What the kernels add to each code of B, and so must be added to its zero point.
  int code_offset;
  /// Of a multiply-add, and of an element of B in each pass, as multiply-adds of f32.
  double multiply_cost;
  double decode_cost;
  /// The kernels of 1, 2, ... rows and one panel.
  Index height;
  std::array<PanelKernel, max_panel_rows> kernels;
  /// One row and `wide_panels` panels; may be null.
  PanelKernel wide;
  /// For floats: any number of rows, and a last segment that ends inside a step, which the others
  /// cannot take.
  PanelKernel buffered;
};

inline constexpr Index wide_panels = 2;

struct PanelSet {
  /// An integer type has at least a staged family for 16-bit A.
  std::span<const PanelFamily> families;
  std::array<Narrower, a_form_count> narrowers;

  [[nodiscard]] const PanelFamily* find(Type type, AForm form, bool staged) const {
    for (const PanelFamily& family : families) {
      if (family.type == type && family.a_form == form && (family.expand != nullptr) == staged) {
        return &family;
      }
    }
    return nullptr;
  }
};

}  // namespace tilemul::cpu
