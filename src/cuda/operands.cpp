// Choosing the arithmetic, and what is staged.
#include "cuda/operands.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cuda/tma.hpp"

namespace tilemul::cuda {
namespace {

/// Whether bf16 holds every code less its zero point: whole numbers up to 256.
bool differences_fit_bf16(const Problem& problem, const Operand& operand, Determinism determinism) {
  const Argument& zero_point = operand.scaling->zero_point;
  if (!zero_point) return true;
  double lowest = lowest_zero_point;
  double highest = highest_zero_point;
  if (determinism == Determinism::repeatable && zero_point.is_tensor()) {
    const Traits& stored = traits(problem.attributes.tensor(zero_point).type);
    lowest = std::max(lowest, stored.lowest());
    highest = std::min(highest, stored.largest);
  } else if (determinism == Determinism::repeatable) {
    lowest = highest = zero_point.number;
  }
  const Traits& codes = traits(operand.matrix.type);
  return codes.largest - lowest <= 256 && highest - codes.lowest() <= 256;
}

std::optional<Math> common_half(const Problem& problem, const Operands& operands,
                                Determinism determinism) {
  const auto fits_f16 = [](const Operand& operand) {
    return operand.matrix.type == Type::f16 || is_narrow(operand.matrix.type);
  };
  const auto fits_bf16 = [&](const Operand& operand) {
    return operand.matrix.type == Type::bf16 ||
           (is_narrow(operand.matrix.type) && differences_fit_bf16(problem, operand, determinism));
  };
  if (std::ranges::all_of(operands, fits_f16)) return Math::f16;
  if (std::ranges::all_of(operands, fits_bf16)) return Math::bf16;
  return std::nullopt;
}

Type type_for(Math math, Type codes) {
  if (math == Math::float8) return codes;
  if (math == Math::bytes) return codes == Type::u8 ? Type::u8 : Type::i8;
  constexpr std::array types{Type::f16, Type::bf16, Type::f32, Type::f32, Type::f64};
  return types[static_cast<std::size_t>(math)];
}

/// How the copies can walk the operand, if they can.
std::optional<Feed> feed_in_place(const Operand& operand, Index depth) {
  const MatrixLayout& matrix = operand.matrix;
  const Traits& format = traits(matrix.type);
  const Index size = size_of(matrix.type);
  Feed feed{nullptr, 0, matrix.type,          static_cast<std::uint8_t>(format.bits),
            0,       0, operand.batch_strides};
  const bool along = format.bits == 4
                         ? matrix.layout == Layout::column_pairs && matrix.column_stride == 1
                         : matrix.rows_contiguous();
  if (along && (operand.lines == 1 || matrix.row_stride % piece_bytes == 0)) {
    feed.stride = operand.lines == 1 ? 0 : matrix.row_stride;
  } else if (matrix.layout == Layout::row_panels) {
    feed.unit = format.interleave * format.bits / 8;
    feed.stride = matrix.column_stride * format.interleave;
    feed.panel_stride = matrix.row_stride;
  } else if (size > 1 && matrix.columns_contiguous()) {
    feed.unit = static_cast<int>(size);
    feed.stride = depth == 1 ? 0 : matrix.column_stride;
    feed.panel_stride = panel_width * size;
  } else {
    return std::nullopt;
  }
  if (!operand.is_aligned || feed.stride % piece_bytes != 0) return std::nullopt;
  return feed;
}

/// Whether any scales that vary along K are aligned, evenly spaced f32, each of which holds for
/// whole stages, and for `lines` lines together.
bool has_scales_for_tma(const Problem& problem, const Operand& operand, Index lines) {
  if (!operand.scaling->scale_varies) return true;
  const AttributeTensor& attribute = problem.attributes.tensor(operand.scaling->scale);
  const bool is_a = operand.role == Role::a;
  const bool is_shared = (is_a ? attribute.row_stride : attribute.column_stride) == 0 ||
                         (is_a ? attribute.block_rows : attribute.block_columns) % lines == 0;
  const bool is_even =
      attribute.layout == Layout::strided || cuts_columns(attribute.layout) != is_a;
  Index low_bits = attribute.row_stride | attribute.column_stride;
  for (int axis = 0; axis < problem.batch_rank; ++axis) low_bits |= attribute.batch_strides[axis];
  return attribute.type == Type::f32 && operand.is_aligned && low_bits % 4 == 0 && is_even &&
         is_shared && operand.scaling->group() % box_row_bytes == 0;
}

}  // namespace

Operand::Operand(const Problem& problem, Role of, bool pointer_is_aligned)
    : Lines(problem, of),
      is_aligned(pointer_is_aligned && std::ranges::all_of(batch_strides, [](Index stride) {
                   return stride % piece_bytes == 0;
                 })) {}

Arithmetic choose_arithmetic(const Problem& problem, const Operands& operands,
                             Determinism determinism) {
  const Scaling& a = *operands[0].scaling;
  const Scaling& b = *operands[1].scaling;
  if (problem.summation == Summation::exact) {
    // Line sums cannot take out zero points that vary along K, but f64 is exact too.
    return {a.zero_point_varies || b.zero_point_varies ? Math::f64 : Math::bytes};
  }
  if (problem.accumulator == Type::f64) return {Math::f64};

  const bool scales_vary = a.scale_varies || b.scale_varies;
  const auto period =
      static_cast<int>(std::gcd(std::gcd(a.group(), b.group()), Index{narrow_depth}));
  const bool has_narrow = is_narrow(problem.a.type) || is_narrow(problem.b.type);
  const bool allows_narrow = has_narrow && period >= least_group;
  const std::optional<Math> half = common_half(problem, operands, determinism);
  if (half && (allows_narrow || !scales_vary)) return {*half, allows_narrow, scales_vary, period};
  // tf32 has the range of bf16 and the digits of f16.
  const bool has_f32 = problem.a.type == Type::f32 || problem.b.type == Type::f32;
  const bool fits_tf32 = !has_f32 || problem.precision == Precision::tf32;
  return {fits_tf32 && !scales_vary ? Math::tf32 : Math::f32};
}

std::optional<Math> math_for_tma(const Problem& problem, const Operand& left, const Operand& right,
                                 const Arithmetic& usual, Determinism determinism, int columns) {
  if (problem.k == 0 ||
      std::max({problem.m, problem.n, problem.k, problem.batch}) > largest_map_axis)
    return std::nullopt;
  if (usual.math == Math::bytes) return Math::bytes;
  // The bits of floats would depend on whether TMA can address the operands.
  if (determinism == Determinism::invariant || usual.math == Math::f64) return std::nullopt;
  const auto is_float8 = [](const Operand& operand) {
    return (operand.matrix.type == Type::e4m3 || operand.matrix.type == Type::e5m2) &&
           !operand.scaling->zero_point;
  };
  if (is_float8(left) && is_float8(right) && has_scales_for_tma(problem, left, 1) &&
      has_scales_for_tma(problem, right, columns) &&
      (columns <= widest_scaled || !(left.scaling->scale_varies || right.scaling->scale_varies))) {
    return Math::float8;
  }
  return usual.math == Math::f32 || usual.needs_narrow ? std::nullopt : std::optional(usual.math);
}

bool suits_thin_kernel(const Problem& problem, const Operand& left, const Operand& right,
                       Determinism determinism) {
  const Scaling& scaling = *right.scaling;
  // `pack` leaves them so: 32 bytes of neighbouring lines for one group after another.
  const auto is_packed_as = [&](const Argument& argument, std::initializer_list<Type> types) {
    const AttributeTensor& tensor = problem.attributes.tensor(argument);
    const bool is_b = right.role == Role::b;
    return tensor.packed && std::ranges::count(types, tensor.type) > 0 &&
           tensor.layout == (is_b ? Layout::nz : Layout::zn) &&
           (is_b ? tensor.block_columns : tensor.block_rows) == 1;
  };
  const auto is_one_number = [&](const Argument& argument) {
    if (!argument.is_tensor()) return true;
    const AttributeTensor& tensor = problem.attributes.tensor(argument);
    return tensor.row_stride == 0 && tensor.column_stride == 0;
  };
  const Type codes = right.matrix.type;
  // Its order of k is its own, so the bits would depend on M.
  return determinism != Determinism::invariant && (codes == Type::i4 || codes == Type::u4) &&
         right.matrix.layout == Layout::row_panels && right.is_aligned && problem.k > 0 &&
         problem.k % thin_depth == 0 && problem.k <= largest_map_axis &&
         !left.scaling->scale_varies && scaling.scale_varies && scaling.group() >= thin_depth &&
         std::has_single_bit(static_cast<std::uint64_t>(scaling.group())) &&
         is_packed_as(scaling.scale, {Type::f16, Type::bf16}) &&
         (is_one_number(scaling.zero_point) ||
          is_packed_as(scaling.zero_point, {Type::u8, Type::i8}));
}

Supply choose_supply(const Problem& problem, const Operand& operand, Kind kind, Role side) {
  const Math math = kind.math;
  const Reader reader = kind.reader;
  const bool stays_narrow = side == Role::b && (reader == Reader::narrow || reader == Reader::thin);
  const Type codes = operand.matrix.type;
  const Type type = stays_narrow ? codes : type_for(math, codes);
  const bool is_wide = math == Math::f32 || math == Math::f64;
  Supply supply{
      .feed = {},
      .is_staged = false,
      .subtracts_zero_point = operand.scaling->zero_point && math != Math::bytes && !stays_narrow,
      .applies_scale = operand.scaling->scale_varies && is_wide,
      .rounds_to_tf32 = problem.precision == Precision::tf32 && codes == Type::f32 &&
                        (is_wide || uses_tma(reader))};
  const bool changes =
      type != codes || supply.subtracts_zero_point || supply.applies_scale || supply.rounds_to_tf32;
  const auto feed = changes ? std::nullopt : feed_in_place(operand, problem.k);
  const auto can_read = [&](const Feed& found) {
    if (reader == Reader::thin) return stays_narrow || found.unit == 0;
    return !uses_tma(reader) || tma_can_address(found, operand.distinct, operand.lines, problem.k);
  };
  if (feed && can_read(*feed)) {
    supply.feed = *feed;
    return supply;
  }
  const int bits = traits(type).bits;
  supply.is_staged = problem.k > 0;
  // Lines start at whole sectors of the cache.
  supply.feed = {nullptr,
                 0,
                 type,
                 static_cast<std::uint8_t>(bits),
                 round_up(round_up(problem.k, run_length) * bits / 8, 32),
                 0,
                 {}};
  return supply;
}

}  // namespace tilemul::cuda
