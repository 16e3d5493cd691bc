// Getting one block's operands into the forms that a family of panel kernels reads.
#include "cpu/stage/panel_staging.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "cpu/stage/pack.hpp"

namespace tilemul::cpu {

PanelStaging::PanelStaging(const Problem& problem, const Passes& passes, const Blocking& blocking,
                           const PanelBuffers& buffers, std::byte* scratch, PanelJob& job)
    : problem_(problem),
      passes_(passes),
      blocking_(blocking),
      family_(*blocking.panel_family),
      cuts_(problem),
      buffers_(buffers),
      scratch_(scratch),
      job_(job) {
  job_.a = buffers_.a.in(scratch_);
  job_.a_is_lowered = is_byte_form(family_.a_form) && !a_fits_bytes(problem);
  job_.b_segment_bytes = family_.b_segment_bytes;
}

void PanelStaging::start_block(const Pointers& item, Range rows, Range depth) {
  cut_segments(depth);
  const Operand a = operand_of(problem_, Role::a, item);
  if (blocking_.a == Supply::in_place) {
    job_.a = rows_as(Type::bf16, a, rows, depth);
  } else if (family_.a_form == AForm::floats) {
    stage_rows(passes_, a, rows, depth, job_.a);
  } else if (family_.a_form == AForm::bf16) {
    stage_bf16(a, rows, depth);
  } else {
    stage_integers(item, a, rows, depth);
  }
}

void PanelStaging::stage_columns(const Pointers& item, Range depth, Range columns) {
  stage_b(item, depth, columns);
  stage_parameters_of_b(item, depth, columns);
}

void PanelStaging::cut_segments(Range depth) {
  const auto first_border = [&](Index size) {
    return size == 0 ? depth.end : round_down(depth.begin, size) + size;
  };
  Index a_border = first_border(cuts_.a);
  Index b_border = first_border(cuts_.b);
  Index chunk_border = first_border(cuts_.at_chunks ? chunk_depth : 0);
  std::byte* const memory = scratch_ + buffers_.segments;
  Segment segment{};
  std::size_t count = 0;
  for (Index k = depth.begin; k < depth.end; ++count) {
    const Index end = std::min({a_border, b_border, chunk_border, depth.end});
    segment.first_step = static_cast<std::int32_t>((k - depth.begin) / step_depth);
    segment.skipped = static_cast<std::int32_t>(k % step_depth);
    segment.depth = segment.skipped + static_cast<std::int32_t>(end - k);
    segment.ends_chain = end == chunk_border || end == depth.end;
    new (memory + (count * sizeof(Segment))) Segment(segment);
    if (end == chunk_border) chunk_border += chunk_depth;
    if (end == a_border) {
      a_border += cuts_.a;
      ++segment.a_group;
    }
    if (end == b_border) {
      b_border += cuts_.b;
      ++segment.b_group;
    }
    k = end;
  }
  job_.segments = {std::launder(reinterpret_cast<const Segment*>(memory)), count};
}

Rows PanelStaging::rows_as(Type type, const Source& a, Range rows, Range depth) const {
  if (a.layout.type == type && a.layout.rows_contiguous()) {
    return {const_cast<std::byte*>(a.at(rows.begin, depth.begin)), a.layout.row_stride};
  }
  const Rows decoded = buffers_.decoded_a.in(scratch_);
  if (a.layout.type == type && a.layout.columns_contiguous()) {
    transpose_codes(a.at(rows.begin, depth.begin), a.layout, rows.size(), depth.size(), decoded);
    return decoded;
  }
  decode_rows(passes_, a, rows, depth, decoded);
  passes_.encoders[static_cast<std::size_t>(type)]({decoded, rows.size(), depth.size()},
                                                   decoded.data, decoded.stride, size_of(type));
  return decoded;
}

void PanelStaging::stage_bf16(const Operand& a, Range rows, Range depth) const {
  const Index bytes = depth.size() * size_of(Type::bf16);
  const auto padding = static_cast<std::size_t>(round_up(bytes, tile_row_bytes) - bytes);
  if (family_.unit == nullptr && a.layout.columns_contiguous() && !a.layout.rows_contiguous()) {
    transpose_codes(a.at(rows.begin, depth.begin), a.layout, rows.size(), depth.size(), job_.a);
    return;
  }
  for (Index first = rows.begin; first < rows.end; first += decoded_rows) {
    const Range some = rows.slice(first, decoded_rows);
    const Rows source = rows_as(Type::bf16, a, some, depth);
    for (Index row = 0; row < some.size(); ++row) {
      std::byte* const target = job_.a.at(first - rows.begin + row, 0).data;
      std::memcpy(target, source.at(row, 0).data, static_cast<std::size_t>(bytes));
      if (family_.unit != nullptr) std::memset(target + bytes, 0, padding);
    }
  }
}

void PanelStaging::stage_integers(const Pointers& item, Operand a, Range rows, Range depth) const {
  const bool bytes = is_byte_form(family_.a_form);
  Blocks scales;
  if (problem_.summation == Summation::scaled_blocks) {
    const Argument& scale = problem_.attributes.a.scale;
    scales = scale ? blocks_of(problem_, scale, item) : ones();
  }
  const Range groups = cuts_.a == 0 ? Range{0, 1} : blocks_touched(depth, cuts_.a);
  const Index height = bytes || runs_down_columns(problem_.a) ? decoded_rows : decoded_rows / 2;
  const bool is_unsigned = problem_.a.type == Type::u8;
  for (Index first = rows.begin; first < rows.end; first += height) {
    const Range some = rows.slice(first, height);
    const auto by_group = [&](Blocks blocks, const PanelBuffers::Buffer& buffer) {
      // One column for each group, which for a parameter that does not vary is that one again.
      blocks.columns = 1;
      return blocks ? stage_elements(passes_, blocks, some, groups, buffer.in(scratch_)) : Rows{};
    };
    const Rows values = bytes ? rows_as(is_unsigned ? Type::u8 : Type::i8, a, some, depth)
                              : buffers_.decoded_a.in(scratch_);
    if (!bytes) stage_rows(passes_, a, some, depth, values);
    family_.narrow({values, some.size(), job_.segments, by_group(scales, buffers_.a_scales),
                    bytes ? by_group(a.zero_point, buffers_.a_zero_points) : Rows{}, is_unsigned,
                    job_.a.at(first - rows.begin, 0)});
  }
}

void PanelStaging::copy_words(const Pointers& item, Range depth, Range columns, Rows words) const {
  const MatrixLayout& b = problem_.b;
  const auto pack = [&](Range down, Range across, Rows target) {
    if (!down.empty() && !across.empty())
      pack_words(item.b, b, down, across, target.data, target.stride);
  };
  const Index bytes = traits(b.type).bits / 8;
  const Index word_rows = depth.size() * bytes / word_bytes;
  // Whole words that lie along K are transposed as floats, with the set's own vectors.
  const bool has_words = b.columns_contiguous() && word_rows >= 4;
  const Index panels = has_words ? columns.size() / panel_width : 0;
  constexpr Index row_bytes = panel_width * word_bytes;
  for (Index panel = 0; panel < panels; ++panel) {
    passes_.decoder(Encoding::f32)(
        {item.b + b.offset(depth.begin, columns.begin + (panel * panel_width)), word_bytes,
         b.column_stride, word_rows, panel_width,
         passes_.contiguous({words.at(panel, 0).data, row_bytes})});
  }
  const Index border = columns.begin + (panels * panel_width);
  if (panels > 0) {
    pack({depth.begin + (word_rows * word_bytes / bytes), depth.end}, {columns.begin, border},
         words.at(0, word_rows * row_bytes));
  }
  pack(depth, {border, columns.end}, words.at(panels, 0));
}

void PanelStaging::stage_b(const Pointers& item, Range depth, Range columns) {
  const Index panels = ceil_div(columns.size(), panel_width);
  const bool is_packed = problem_.b.layout == Layout::column_panels;
  Rows words = buffers_.words.in(scratch_);
  const Rows packed{const_cast<std::byte*>(item.b + problem_.b.offset(depth.begin, columns.begin)),
                    problem_.b.column_stride};
  if (copies_words(problem_, blocking_)) {
    copy_words(item, depth, columns, words);
    if (family_.a_form == AForm::bf16 && family_.unit != nullptr) {
      // What follows the last k must not be a NaN.
      const Index used = ceil_div(depth.size(), 2) * tile_row_bytes;
      const auto padding =
          static_cast<std::size_t>(round_up(used, tile_height * tile_row_bytes) - used);
      for (Index panel = 0; panel < panels; ++panel)
        std::memset(words.at(panel, used).data, 0, padding);
    }
  } else {
    words = packed;
  }
  job_.prefetch = reinterpret_cast<std::intptr_t>(is_packed ? packed.data : words.data);
  job_.prefetch_panel_stride = is_packed ? packed.stride : words.stride;
  if (family_.expand != nullptr) {
    const Rows expanded = buffers_.expanded.in(scratch_);
    family_.expand(words, panels, job_.segments, expanded);
    words = expanded;
  }
  job_.b = words.data;
  job_.b_panel_stride = words.stride;
}

void PanelStaging::stage_parameters_of_b(const Pointers& item, Range depth, Range columns) {
  const Scaling& scaling = problem_.b_scaling();
  const bool floats = !is_integer_form(family_.a_form);
  const bool has_scale = scaling.scale && problem_.scales_early(scaling);
  const bool scales =
      floats ? has_scale || scaling.zero_point : problem_.summation == Summation::scaled_blocks;
  if (scales) {
    const Blocks given = has_scale ? blocks_of(problem_, scaling.scale, item) : ones();
    job_.b_scales =
        stage_block_rows(passes_, given, depth, columns, buffers_.b_scales.in(scratch_));
  }
  // Of the byte forms, only exact sums in vectors can do without zero points.
  const bool always = is_byte_form(family_.a_form) &&
                      (scales || family_.code_offset != 0 || family_.unit != nullptr);
  if (!(floats ? scales : scaling.zero_point || always)) return;
  const Blocks given = scaling.zero_point ? blocks_of(problem_, scaling.zero_point, item) : zeros();
  const Rows staged =
      stage_block_rows(passes_, given, depth, columns, buffers_.b_zero_points.in(scratch_));
  if (family_.code_offset != 0) {
    const Index groups = staged.stride == 0 ? 1 : job_.segments.back().b_group + 1;
    passes_.apply(Op::add, {staged, groups, columns.size()}, {{}, real(family_.code_offset)});
  }
  job_.b_zero_points = staged;
}

}  // namespace tilemul::cpu
