// Products whose operands lie in the ways that kernels read in place.
#pragma once

#include "device/device.hpp"
#include "format/traits.hpp"

namespace tilemul::test {

enum class Form : std::uint8_t { rows, columns, packed };
inline constexpr std::array forms{Form::rows, Form::columns, Form::packed};

/// Small whole numbers, with NaN between the lines, which start at multiples of 16 bytes.
inline Tensor aligned_matrix(Random& random, Type type, Index rows, Index columns, Form form) {
  const Index size = size_of(type);
  const Index leading = round_up((form == Form::columns ? rows : columns) * size, 16);
  const Tensor matrix(
      type, {rows, columns},
      {form == Form::columns ? Dims{size, leading} : Dims{leading, size}, Guard::before});
  return matrix.fill(
      [&](Index) { return real(between(random, traits(type).lowest() < 0 ? -3 : 0, 3)); });
}

/// Such as "cuda f16 narrow 16x128".
inline std::string kernel_in(const std::string& plan) { return plan.substr(0, plan.find(',')); }

/// Returns the plan.
inline std::string require_product(Random& random, Type a_type, Type b_type, Sizes sizes,
                                   Form a_form, Form b_form, const Options& options) {
  const Tensor a = aligned_matrix(random, a_type, sizes.m, sizes.k, a_form);
  const Tensor b = aligned_matrix(random, b_type, sizes.k, sizes.n, b_form);
  const Tensor c =
      aligned_matrix(random, result_type(a_type, b_type), sizes.m, sizes.n, Form::rows);
  const Tensor expected = c.clone();
  matmul(a.view(), b.view(), expected,
         {.precision = options.precision, .determinism = Determinism::portable});
  const Packed packed_a = pack(a.view().transposed()).transposed();
  const Packed packed_b = pack(b.view());
  const std::string plan = multiply_on_gpu(
      a_form == Form::packed ? ConstView(packed_a) : ConstView(a.view()),
      b_form == Form::packed ? ConstView(packed_b) : ConstView(b.view()), c, options);
  TILEMUL_REQUIRE(c.difference_from(expected).empty(), c.difference_from(expected) + "; " + plan);
  return plan;
}

}  // namespace tilemul::test
