// `quantize`: chooses the blocks and the rule, and allocates the codes and scales.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include "api/settings.hpp"
#include "cpu/machine/float_modes.hpp"
#include "cpu/ops/quantize.hpp"
#include "cpu/runtime/pages.hpp"
#include "cpu/stage/view_source.hpp"
#include "problem/quantization.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {
namespace {

/// A format that fixes its group and the type of its scales.
struct BlockFormat {
  std::string_view name;
  Type codes;
  Type scale;
  Index group;
};

constexpr std::array block_formats{BlockFormat{"mxfp4", Type::e2m1, Type::e8m0, 32},
                                   BlockFormat{"mxfp8", Type::e4m3, Type::e8m0, 32},
                                   BlockFormat{"mxfp8_e4m3", Type::e4m3, Type::e8m0, 32},
                                   BlockFormat{"mxfp8_e5m2", Type::e5m2, Type::e8m0, 32},
                                   BlockFormat{"nvfp4", Type::e2m1, Type::e4m3, 16}};

constexpr std::string_view format_names =
    "i8, u8, i4, u4, e4m3, e5m2, hif8, e2m1, mxfp4, mxfp8, mxfp8_e5m2 or nvfp4";

Block choose_block(const ConstView& values, const QuantizeOptions& options, Index usual_group) {
  if (values.rank() < 2) {
    fail("values has shape ", values.shape(),
         ", but quantize needs a matrix; view a vector as [K, 1] or [1, K]");
  }
  if (options.block && options.group_size) fail("block and group_size were both given; keep one");
  const int axis = options.axis < 0 ? options.axis : options.axis - values.rank();
  if (axis != -1 && axis != -2) fail("axis is ", options.axis, "; groups run along axis -2 or -1");
  const Index group = options.group_size.value_or(usual_group);
  Block block = options.block.value_or(axis == -2 ? Block{group, 1} : Block{1, group});
  if (block.rows < 1 || block.columns < 1) {
    fail("the block or group is ", block.rows, " x ", block.columns,
         "; both sizes must be at least 1");
  }
  const cpu::Matrices size(values.shape());
  block.rows = std::clamp<Index>(size.rows, 1, block.rows);
  block.columns = std::clamp<Index>(size.columns, 1, block.columns);
  return block;
}

Dims shape_of_blocks(Dims shape, Block block) {
  shape[shape.rank() - 2] = blocks_in(shape[shape.rank() - 2], block.rows);
  shape[shape.rank() - 1] = blocks_in(shape[shape.rank() - 1], block.columns);
  return shape;
}

void run(const cpu::QuantizeJob& job, Executor* executor) {
  if (cpu::quantize(*settings().machine.isa, job, executor)) return;
  fail("values holds an infinity or a NaN, or needs a scale beyond ", name_of(job.rule.scale),
       "; replace such values", job.rule.scale == Type::f16 ? ", or set scale_type to f32" : "");
}

Index count_of(const Dims& shape) {
  const cpu::Matrices size(shape);
  return size.count * size.rows * size.columns;
}

/// Whether the tensor could as well be one long row, which spares short rows their setting up.
bool blocks_follow_each_other(const ConstView& values, Block block, Type codes) {
  const Index columns = cpu::Matrices(values.shape()).columns;
  return block.rows == 1 && columns % block.columns == 0 && columns * bits_of(codes) % 8 == 0 &&
         bits_of(values.type()) >= 8 && values.layout() == Layout::strided &&
         values.byte_strides() == ConstView(nullptr, values.type(), values.shape()).byte_strides();
}

/// The largest magnitude of all, over the largest product of a code and a block's scale.
float find_global_scale(const ConstView& values, ScaleRule rule, Executor* executor) {
  const Block row{1, std::max<Index>(cpu::Matrices(values.shape()).columns, 1)};
  const Dims shape = shape_of_blocks(values.shape(), row);
  std::vector<float> magnitudes((storage_bytes(Type::f32, shape) / sizeof(float)) + 1);
  run({values, nullptr, view(magnitudes.data(), shape), nullptr, row, {Type::f32, Type::f32}},
      executor);
  const auto largest_scale = static_cast<float>(traits(rule.scale).largest);
  const auto largest_code = static_cast<float>(traits(rule.codes).largest);
  float scale = std::ranges::max(magnitudes) / (largest_scale * largest_code);
  // Rounding could carry the largest f32 to infinity, in either order of multiplying.
  while (std::isinf(largest_code * largest_scale * scale) ||
         std::isinf(largest_code * (largest_scale * scale))) {
    scale = std::nextafter(scale, 0.0F);
  }
  return scale == 0 ? 1 : scale;
}

Quantized quantize_blocks(const ConstView& values, Block block, ScaleRule rule,
                          Executor* executor) {
  if (values.is_quantized() || traits(values.type()).is_integer()) {
    fail("values is ", values.is_quantized() ? "already quantized" : name_of(values.type()),
         "; convert it to a float type first");
  }
  require_data("values", values);
  if (runs_down_columns(matrix_of(values))) {
    return quantize_blocks(values.transposed(), {block.columns, block.rows}, rule, executor)
        .transposed();
  }
  const cpu::DefaultFloatModes modes;
  if (bits_of(values.type()) == 16) rule.ceiling = values.type();
  const Dims blocks = shape_of_blocks(values.shape(), block);
  const auto bytes = [](Type type, const Dims& shape) {
    return round_up(static_cast<Index>(storage_bytes(type, shape)), cpu::cache_line);
  };
  const Index scales_at = bytes(rule.codes, values.shape());
  const Index zero_points_at = scales_at + bytes(rule.scale, blocks);
  const Index global_at = zero_points_at + (rule.has_zero_points() ? bytes(Type::u8, blocks) : 0);
  const auto pages = std::make_shared<const cpu::Pages>(global_at + Index{sizeof(float)});
  const View codes(pages->data(), rule.codes, values.shape());
  const View scales(pages->data() + scales_at, rule.scale, blocks);
  const View zero_points(pages->data() + zero_points_at, Type::u8, blocks);

  Quantization quantization{.scale = scales, .block = block};
  if (rule.has_zero_points()) quantization.zero_point = zero_points;
  if (rule.scale == Type::e4m3) {
    rule.global_scale = find_global_scale(values, rule, executor);
    std::memcpy(pages->data() + global_at, &rule.global_scale, sizeof(float));
    quantization.global_scale = ConstView(pages->data() + global_at, Type::f32, {1, 1});
  }
  const bool are_one_row = blocks_follow_each_other(values, block, rule.codes);
  const auto joined = [&]<class Any>(const Any& view) {
    return are_one_row ? Any(view.data(), view.type(), {1, count_of(view.shape())}) : view;
  };
  const View all_codes = joined(codes);
  const View all_zero_points = joined(zero_points);
  run({joined(values), &all_codes, joined(scales),
       rule.has_zero_points() ? &all_zero_points : nullptr, block, rule},
      executor);
  return {codes, quantization, pages};
}

}  // namespace

Quantized quantize(const ConstView& values, Type type, const QuantizeOptions& options) {
  if (bits_of(type) > 8 || !can_be_operand(type)) {
    fail("values cannot be quantized to ", name_of(type), "; use ", format_names);
  }
  const bool four_bits = bits_of(type) == 4;
  const Type scale =
      options.scale_type.value_or(four_bits && is_integer(type) ? Type::f16 : Type::f32);
  if (scale == Type::f64 || !is_wide_float(scale)) {
    fail("scale_type is ", name_of(scale), "; use f32, f16 or bf16, or name an MX format or nvfp4");
  }
  const Block block =
      choose_block(values, options, four_bits ? 32 : std::numeric_limits<Index>::max());
  return quantize_blocks(values, block, {type, scale}, options.executor);
}

Quantized quantize(const ConstView& values, std::string_view format,
                   const QuantizeOptions& options) {
  for (const BlockFormat& known : block_formats) {
    if (!spells(format, known.name)) continue;
    const bool same_block = !options.block || options.block == Block{known.group, 1} ||
                            options.block == Block{1, known.group};
    if (options.group_size.value_or(known.group) != known.group || !same_block ||
        options.scale_type.value_or(known.scale) != known.scale) {
      fail(known.name, " has an ", name_of(known.scale), " scale for each ", known.group,
           " elements; leave out group_size, block and scale_type");
    }
    return quantize_blocks(values, choose_block(values, options, known.group),
                           {known.codes, known.scale}, options.executor);
  }
  const std::optional<Type> type = find_type(format);
  if (!type) fail("format '", format, "' is unknown; use ", format_names);
  return quantize(values, *type, options);
}

}  // namespace tilemul
