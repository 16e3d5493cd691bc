// Every code, encoder and post-op.
#include <cmath>
#include <cstring>

#include "device/device.hpp"
#include "format/traits.hpp"

namespace tilemul::test {
namespace {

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

}  // namespace
}  // namespace tilemul::test
