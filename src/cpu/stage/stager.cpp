// Staging A and B.
#include "cpu/stage/stager.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "cpu/stage/pack.hpp"
#include "cpu/stage/repack.hpp"
#include "format/scalar.hpp"

namespace tilemul::cpu {
namespace {

bool is_one_number(const Blocks& blocks) {
  return blocks.values.layout.row_stride == 0 && blocks.values.layout.column_stride == 0;
}

Rows in_place(const Source& source, Index row, Index column) {
  return {const_cast<std::byte*>(source.at(row, column)), source.layout.row_stride};
}

void clear(std::byte* row, Index begin, Index end) {
  if (begin < end) std::memset(row + begin, 0, static_cast<std::size_t>(end - begin));
}

}  // namespace

void Stager::cut(Range depth) {
  const auto [a, b, at_chunks] = SegmentCuts(problem_);
  const Index step = kernel_.step;
  std::byte* const memory = scratch_ + buffers_.segments;
  const auto first_border = [&](Index size) {
    return size == 0 ? depth.end : depth.begin - (depth.begin % size) + size;
  };
  Index a_border = first_border(a);
  Index b_border = first_border(b);
  Index chunk_border = at_chunks ? depth.begin + chunk_depth : depth.end;
  Segment segment{};
  std::size_t count = 0;
  for (Index k = depth.begin; k < depth.end; ++count) {
    const Index end = std::min({a_border, b_border, chunk_border, depth.end});
    segment.skipped = static_cast<std::int32_t>(k & (step - 1));
    segment.first = static_cast<std::int32_t>(k - depth.begin) - segment.skipped;
    segment.depth = segment.skipped + static_cast<std::int32_t>(end - k);
    segment.ends_chain = end == chunk_border || end == depth.end;
    new (memory + (count * sizeof(Segment))) Segment(segment);
    segment.first_in_a += static_cast<std::int32_t>((segment.depth + step - 1) & -step);
    if (end == chunk_border) chunk_border += chunk_depth;
    if (end == a_border) {
      a_border += a;
      ++segment.a_group;
    }
    if (end == b_border) {
      b_border += b;
      ++segment.b_group;
    }
    k = end;
  }
  segments.list = {std::launder(reinterpret_cast<const Segment*>(memory)), count};
  segments.are_regular = kernel_.is_scaled
                             ? kernel_.widens() && b == regular_depth && (a | depth.end) % b == 0 &&
                                   segments.term_bytes < Index{sizeof(RowTerms)}
                             : count == 1;
  segments.ends_halfway = count == 1 && traits_of(kernel_.a).keeps_halves_apart() &&
                          (depth.end - 1) % step_depth < step_depth / 2;
}

void Stager::pack_a(const Pointers& item, Range rows, Rows target) const {
  const Source a = source_of(problem_, Role::a, item);
  const bool has_format = traits_of(kernel_.a).type == a.layout.type && segments.row_terms == 0;
  if (kernel_.pack_a != nullptr &&
      (!has_format || !kernel_.reads_tail || kernel_.unit != nullptr)) {
    pack_integers(item, a, rows, target);
    return;
  }
  copy_codes(a.layout.type, a, rows, target);
  // What follows the last k must not be a NaN.
  for (Index row = 0; row < rows.size() && kernel_.unit != nullptr; ++row)
    clear(target.at(row, 0).data, 2 * depth_.size(), 2 * round_up(depth_.size(), kernel_.step));
}

void Stager::copy_codes(Type type, const Source& a, Range rows, Rows target) const {
  const Index depth = depth_.size();
  if (a.layout.type == type && a.layout.rows_contiguous()) {
    copy_rows(a.at(rows.begin, depth_.begin), a.layout.row_stride, rows.size(),
              depth * size_of(type), target);
  } else if (a.layout.type == type && a.layout.columns_contiguous()) {
    transpose_codes(passes_, a, rows, depth_, target);
  } else {
    const Rows decoded = buffers_.a_codes.in(scratch_);
    for (Index first = rows.begin; first < rows.end; first += decoded_rows) {
      const Range some = rows.slice(first, decoded_rows);
      decode_rows(passes_, a, some, depth_, decoded);
      passes_.encoder(encoding_of(type))({decoded, some.size(), depth},
                                         target.at(first - rows.begin, 0).data, target.stride,
                                         size_of(type));
    }
  }
}

Rows Stager::bytes_of_a(Type type, const Source& a, Range rows, Index first) const {
  if (a.layout.type == type && a.layout.rows_contiguous()) return in_place(a, first, depth_.begin);
  const bool transposes = a.layout.type == type && a.layout.columns_contiguous();
  const Index height = transposes ? transposed_rows : decoded_rows;
  const Rows buffer = (transposes ? buffers_.a_bytes : buffers_.a_codes).in(scratch_);
  const Index done = (first - rows.begin) & (height - 1);
  if (done == 0) copy_codes(type, a, rows.slice(first, height), buffer);
  return buffer.at(done, 0);
}

void Stager::pack_integers(const Pointers& item, const Source& a, Range rows, Rows target) const {
  const Type bytes = a.layout.type == Type::u8 ? Type::u8 : Type::i8;
  const Scaling& scaling = problem_.attributes.a;
  Blocks scales;
  if (kernel_.is_scaled)
    scales = scaling.scale ? blocks_of(problem_, scaling.scale, item) : all_equal_to<1>();
  const Blocks b_zero_points = blocks_of(problem_, problem_.attributes.b.zero_point, item);
  const double b_zero_point =
      b_zero_points && is_one_number(b_zero_points)
          ? load_element(b_zero_points.values.layout.type, b_zero_points.values.data)
          : 0;
  const Range groups = scaling.group() == 0 ? Range{0, 1} : blocks_touched(depth_, scaling.group());
  for (Index first = rows.begin; first < rows.end; first += decoded_rows) {
    const Range some = rows.slice(first, decoded_rows);
    const auto by_group = [&](Blocks blocks, const Buffer& buffer) {
      if (!blocks) return Rows{};
      const MatrixLayout& layout = blocks.values.layout;
      if (layout.type == Type::f32 && layout.rows_contiguous() && blocks.rows == 1)
        return in_place(blocks.values, first, groups.begin);
      // One column for each group, which for a parameter that does not vary is that one again.
      blocks.columns = 1;
      return stage_elements(passes_, blocks, some, groups, buffer.in(scratch_));
    };
    kernel_.pack_a({bytes_of_a(bytes, a, rows, first), some.size(), bytes == Type::u8, kernel_.step,
                    segments, by_group(scales, buffers_.a_scales),
                    by_group(blocks_of(problem_, scaling.zero_point, item), buffers_.a_zero_points),
                    static_cast<std::int32_t>(b_zero_point) + kernel_.b_offset,
                    target.at(first - rows.begin, 0)});
  }
}

void Stager::pack_b(const std::byte* b, Range columns, Rows words) const {
  pack_words(passes_, source_of(b, problem_.b), depth_, columns, words);
  const Index bits = traits(problem_.b.type).bits;
  // A step is read whole, but for bf16's last, which goes word by word.
  if (kernel_.a == AFormat::bf16 && kernel_.unit == nullptr) return;
  const Index used = ceil_div(depth_.size() * bits, 32) * word_row_bytes;
  const Index whole = ((depth_.size() + kernel_.step - 1) & -kernel_.step) * 2 * bits;
  for (Index panel = 0; panel * panel_width < columns.size(); ++panel)
    clear(words.at(panel, 0).data, used, whole);
}

void Stager::stage_parameters_of_b(const Pointers& item, Range columns) {
  const Scaling& scaling = problem_.b_scaling();
  const auto staged = [&](const Blocks& blocks, const Buffer& buffer) {
    return stage_block_rows(passes_, blocks, depth_, columns, buffer.in(scratch_));
  };
  if (kernel_.is_scaled) {
    const bool has_scale = scaling.scale && problem_.scales_early(scaling);
    segments.scales =
        staged(has_scale ? blocks_of(problem_, scaling.scale, item) : all_equal_to<1>(),
               buffers_.b_scales);
  }
  // Among integers, one zero point for all of B is among the row terms.
  const Blocks zero_points = blocks_of(problem_, scaling.zero_point, item);
  const bool is_needed = kernel_.a == AFormat::floats
                             ? kernel_.is_scaled && traits(problem_.b.type).is_integer()
                             : zero_points && !is_one_number(zero_points);
  if (is_needed) {
    segments.zero_points =
        staged(zero_points ? zero_points : all_equal_to<0>(), buffers_.b_zero_points);
  }
}

const std::byte* Stager::stage_words(const Pointers& item, Range columns) {
  if (kernel_.is_scaled || problem_.b_scaling().zero_point) stage_parameters_of_b(item, columns);
  if (has_column_terms(problem_, kernel_))
    segments.column_terms = buffers_.column_terms.in(scratch_);
  const Index panels = ceil_div(columns.size(), panel_width);
  const Rows target = buffers_.b.in(scratch_);
  Rows words = target;
  if (problem_.b.layout == Layout::column_panels) {
    words = {const_cast<std::byte*>(item.b + problem_.b.offset(depth_.begin, columns.begin)),
             problem_.b.column_stride};
  } else if (!kernel_.widens()) {
    pack_b(item.b, columns, words);
  } else {
    words = buffers_.words.in(scratch_);
    for (Index panel = 0; panel < panels; panel += buffers_.word_panels) {
      const Range some =
          columns.slice(columns.begin + (panel * panel_width), buffers_.word_panels * panel_width);
      pack_b(item.b, some, words);
      Segments own = segments;
      for (Rows* by_column : {&own.column_terms, &own.scales, &own.zero_points}) {
        if (by_column->data != nullptr) by_column->data += panel * word_row_bytes;
      }
      kernel_.widen({words, ceil_div(some.size(), panel_width), own, target.at(panel, 0)});
    }
    return target.data;
  }
  if (kernel_.widens() || segments.column_terms.data != nullptr)
    kernel_.widen({words, panels, segments, kernel_.widens() ? target : Rows{}});
  return kernel_.widens() ? target.data : words.data;
}

}  // namespace tilemul::cpu
