// Every kernel in every way that it reads an operand, and every code, encoder and post-op.
#include <cmath>
#include <cstring>
#include <set>

#include "cuda/device.hpp"
#include "format/scalar.hpp"
#include "format/traits.hpp"

namespace tilemul::test {
namespace {

enum class Form : std::uint8_t { rows, columns, packed };
constexpr std::array forms{Form::rows, Form::columns, Form::packed};

/// Small whole numbers, with NaN between the lines, which start at multiples of 16 bytes.
Tensor aligned_matrix(Random& random, Type type, Index rows, Index columns, Form form) {
  const Index size = size_of(type);
  const Index leading = round_up((form == Form::columns ? rows : columns) * size, 16);
  const Tensor matrix(
      type, {rows, columns},
      {form == Form::columns ? Dims{size, leading} : Dims{leading, size}, Guard::before});
  return matrix.fill(
      [&](Index) { return real(between(random, traits(type).lowest() < 0 ? -3 : 0, 3)); });
}

/// Such as "cuda f16 narrow 16x128".
std::string kernel_in(const std::string& plan) { return plan.substr(0, plan.find(',')); }

/// Returns the plan.
std::string require_product(Random& random, Type a_type, Type b_type, Sizes sizes, Form a_form,
                            Form b_form, const Options& options) {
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

TILEMUL_CASE(kernels_read_every_dense_form_in_place) {
  Random random(1);
  std::set<std::string> kernels;
  for (const auto& [type, precision] : {std::pair{Type::f16, Precision::full},
                                        {Type::bf16, Precision::full},
                                        {Type::i8, Precision::full},
                                        {Type::f32, Precision::tf32},
                                        {Type::f32, Precision::full},
                                        {Type::f64, Precision::full}}) {
    // Each is deeper than its pipeline, and ragged on every side.
    const Index k = (600 / size_of(type)) + 3;
    for (const Sizes sizes : {Sizes{13, 250, k}, {61, 123, k}, {125, 507, k}}) {
      for (std::size_t form = 0; form < forms.size(); ++form) {
        const Form a_form = forms[form];
        const Form b_form = forms[(form + (sizes.m % 3)) % 3];
        const std::string plan = require_product(random, type, type, sizes, a_form, b_form,
                                                 {.precision = precision, .threads = 1});
        const bool turns_bytes =
            type == Type::i8 && (a_form == Form::columns || b_form == Form::rows);
        TILEMUL_REQUIRE(turns_bytes == (plan.find("staged") != std::string::npos), plan);
        kernels.insert(kernel_in(plan));
      }
    }
  }
  std::string names;
  for (const std::string& kernel : kernels) names += kernel + "; ";
  TILEMUL_REQUIRE(kernels.size() == 16, names);
}

TILEMUL_CASE(kernels_decode_every_narrow_type_with_its_scales) {
  Random random(2);
  std::set<std::string> kernels;
  for (const Type type :
       {Type::i4, Type::u4, Type::e2m1, Type::i8, Type::u8, Type::e4m3, Type::e5m2, Type::hif8}) {
    for (const Type half : {Type::f16, Type::bf16}) {
      for (const Index m : {5, 61}) {
        constexpr Index k = 352;
        constexpr Index n = 141;
        const auto group = one_of<Index>(random, {16, 32, 48, 64, 128});
        const Tensor a =
            aligned_matrix(random, half, m, k, one_of(random, {Form::rows, Form::columns}));
        const Tensor scales(one_of(random, {Type::f32, Type::f16, Type::e4m3, Type::e8m0}),
                            {ceil_div(k, group), n});
        scales.fill([&](Index) { return one_of(random, {0.5, 1.0, 2.0}); });
        const Tensor zero_points = aligned_matrix(random, is_integer(type) ? type : Type::i8,
                                                  ceil_div(k, group), n, Form::rows);
        const Quantization quantization{
            scales.view(),
            is_integer(type) ? Parameter(zero_points.view()) : Parameter(),
            {group, 1}};
        const Tensor bytes(Type::u8, {storage_bytes(type, {n, k})}, {.guard = Guard::before});
        const View lines(bytes.view().data(), type, {n, k});
        convert(aligned_matrix(random, type, n, k, Form::rows).view(), lines);
        const Quantized b(lines.transposed(), quantization);
        const Packed packed = pack(b);
        for (const ConstView& weights : {ConstView(b), ConstView(packed)}) {
          const Tensor c(Type::f32, {m, n});
          const std::string plan = multiply_on_gpu(a.view(), weights, c, {.threads = 3});
          TILEMUL_REQUIRE(c.difference_from(expected_product(a.view(), b, c)).empty(),
                          text(describe_view(weights), plan));
          TILEMUL_REQUIRE(plan.find("staged") == std::string::npos, plan);
          kernels.insert(kernel_in(plan));
        }
      }
    }
  }
  TILEMUL_REQUIRE(kernels.size() == 4, text(kernels.size()));
}

/// All the codes of a type of up to 16 bits, as one row.
Tensor all_codes(Type type) {
  const Index count = Index{1} << traits(type).bits;
  const Tensor row(type, {1, count});
  for (Index code = 0; code < count; ++code) {
    std::memcpy(static_cast<std::byte*>(row.view().data()) + (code * size_of(type)), &code,
                size_of(type));
  }
  return row;
}

TILEMUL_CASE(kernels_decode_every_code) {
  for (std::size_t index = 0; index < type_table.size(); ++index) {
    const auto type = static_cast<Type>(index);
    if (traits(type).bits > 16) continue;
    const Tensor codes = all_codes(type);
    const Dims& shape = codes.view().shape();
    TILEMUL_REQUIRE_EMPTY(difference_on_gpu(Tensor(Type::f16, {1, 0}).view(),
                                            Tensor(Type::f16, {0, shape[1]}).view(),
                                            Tensor(Type::f32, shape), {.bias = codes.view()}));
    if (!can_be_operand(type) || !is_narrow(type)) continue;
    for (const Type other : {Type::f16, Type::bf16, Type::f32, Type::f64}) {
      const Tensor one = Tensor(other, {1, 1}, {.guard = Guard::before}).fill(1);
      const Tensor c(Type::f32, shape);
      const std::string plan = multiply_on_gpu(one.view(), pack(codes.view()), c);
      TILEMUL_REQUIRE(c.difference_from(expected_product(one.view(), codes.view(), c)).empty(),
                      text(name_of(type), plan));
    }
  }
}

TILEMUL_CASE(kernels_round_once_to_every_type) {
  for (const Type out :
       {Type::f16, Type::bf16, Type::e4m3, Type::e5m2, Type::hif8, Type::i8, Type::u8, Type::i32}) {
    // Midpoints of a sample of neighbours, what lies just beside those, and the extremes.
    std::vector<double> codes = all_codes(out == Type::i32 ? Type::i8 : out).values();
    std::erase_if(codes, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(codes);
    std::vector<double> values{std::nan(""), HUGE_VAL, 464,          465,    40'960, 61'440,
                               65'520,       0x1p31,   0x1p31 - 0.5, 3.4e38, 1e300};
    for (std::size_t at = 1; at < codes.size(); at += codes.size() > 256 ? 61 : 1) {
      for (const double factor : {1.0, 1 + 0x1p-22, 1 - 0x1p-22, 1 + 0x1p-40, 1 - 0x1p-40})
        values.push_back((codes[at - 1] + codes[at]) / 2 * factor);
    }
    for (const Type type : {Type::f32, Type::f64}) {
      const Tensor a = Tensor(type, {2, 1}).fill({1, -1});
      const Tensor b = Tensor(type, {1, values.size()}).fill([&](Index at) { return values[at]; });
      for (const bool saturate : {true, false}) {
        TILEMUL_REQUIRE_EMPTY(difference_on_gpu(a.view(), b.view(), Tensor(out, {2, values.size()}),
                                                {.saturate = saturate}));
      }
    }
  }
}

TILEMUL_CASE(kernels_give_the_post_ops_the_bits_of_the_cpu) {
  Random random(3);
  for (const Type type : {Type::f32, Type::f64}) {
    const Tensor a =
        Tensor(type, {9, 1}).fill({1, -1, 7, 40, 900, 1e-20, 1e-40, HUGE_VAL, std::nan("")});
    const Tensor b = Tensor(type, {1, 60}).randomize(random);
    const Tensor y = Tensor(type, {9, 60}).randomize(random);
    for (std::size_t index = 0; index < op_count; ++index) {
      const auto op = static_cast<Op>(index);
      PostOp step{op, 0.25, 1.5};
      if (operands_of(op) > 0)
        step = op == Op::select ? select(y.view(), 2.0) : binary(op, y.view());
      TILEMUL_REQUIRE_EMPTY(difference_on_gpu(a.view(), b.view(), y.clone(), {.post_ops = {step}}));
    }
  }
}

/// Short, and wrong if any barrier or wait of the kernels is taken away.
TILEMUL_CASE(pipelines) {
  Random random(4);
  for (const Type b_type : {Type::f16, Type::i4}) {
    const Options options{.schedule = Schedule::stream_k, .threads = 2};
    const std::string plan =
        require_product(random, Type::f16, b_type, {b_type == Type::f16 ? 61 : 13, 380, 1000},
                        Form::rows, Form::packed, options);
    TILEMUL_REQUIRE(plan.find("shared") != std::string::npos, plan);
    TILEMUL_REQUIRE((plan.find("narrow") != std::string::npos) == (b_type == Type::i4), plan);
  }
}

}  // namespace
}  // namespace tilemul::test
