// Which epilogues and layouts of C avoid the general path.
#include "cuda/output.hpp"

#include <algorithm>
#include <memory>

#include "backend/tensors.hpp"
#include "cuda/tma.hpp"

namespace tilemul::cuda {
namespace {

bool has_aligned_rows(const Elements& c, const Batch& batch, Index rows) {
  Index misalignment = reinterpret_cast<Index>(c.data) | (rows == 1 ? 0 : c.rows.outer / 2);
  for (int axis = 0; axis < batch.rank; ++axis) misalignment |= c.batch[axis];
  return c.type != Type::f64 && misalignment % piece_bytes == 0 && c.rows.shift == 0 &&
         c.columns.is_contiguous(c.bits);
}

/// This leaves the shape of the bias open: it asks as for one row, which any bias suits.
bool has_steps_for_registers(const Epilogue& epilogue) {
  if (only_scales_and_adds_a_row(epilogue, 1)) return true;
  return has_only_scales_and_bias(epilogue) && is_wide_float(epilogue.c.type) &&
         epilogue.scales[0].columns.is_broadcast() && epilogue.scales[1].rows.is_broadcast() &&
         !epilogue.stays_exact && !epilogue.bias_joins_sum &&
         std::ranges::none_of(epilogue.zero_points, &Elements::is_given);
}

}  // namespace

bool can_store_directly(const Epilogue& epilogue, const Batch& batch, Index rows) {
  return has_aligned_rows(epilogue.c, batch, rows) && only_scales_and_adds_a_row(epilogue, rows);
}

Feed rows_of(const Elements& c) {
  return {c.data, 0, c.type, c.bits, c.rows.outer / 2, 0, c.batch};
}

RegisterEpilogue register_epilogue_for(const Epilogue& epilogue, const Batch& batch, Index rows,
                                       Index columns) {
  const auto suits = [&](const Elements& c, const Elements& bias, Index lines, Index length) {
    return has_aligned_rows(c, batch, lines) && (lines == 1 || bias.rows.is_broadcast()) &&
           tma_can_address(rows_of(c), batch, lines, length);
  };
  if (!has_steps_for_registers(epilogue)) return {};
  const bool is_turned = !suits(epilogue.c, epilogue.bias, rows, columns);
  if (is_turned && !suits(transposed(epilogue.c), transposed(epilogue.bias), columns, rows))
    return {};
  return {static_cast<float>(epilogue.alpha),
          epilogue.c.type,
          true,
          is_turned,
          std::ranges::any_of(epilogue.scales, &Elements::is_given),
          epilogue.bias.is_given,
          epilogue.stays_exact};
}

RegisterEpilogue register_epilogue_for(const Problem& problem, const Lines& left,
                                       const Lines& right, Math math) {
  alignas(piece_bytes) static std::byte stand_in;
  BoundTensors tensors{{&stand_in, &stand_in, &stand_in, &stand_in, {}}, std::nullopt};
  tensors.attribute_tensors.fill(&stand_in);
  const auto epilogue = std::make_unique_for_overwrite<Epilogue>();
  describe_epilogue(*epilogue, problem, left, right, {math == Math::bytes}, tensors);
  return register_epilogue_for(*epilogue, batch_of(problem), left.lines, right.lines);
}

}  // namespace tilemul::cuda
