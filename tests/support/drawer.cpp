// Drawing the tensors and options of a random product.
#include "support/drawer.hpp"

#include "base/environment.hpp"
#include "base/text.hpp"
#include "format/matrix.hpp"
#include "problem/describe_attributes.hpp"

namespace tilemul::test {
namespace {

/// Few rows or columns reach the skinny kernels, and the rest the edges of tiles and panels.
Index any_extent(Random& random, Index most) {
  return between(random, 1, std::min(most, one_of<Index>(random, {4, 9, 26, 70, 300})));
}

Type any_type(Random& random) {
  return static_cast<Type>(between(random, 0, type_table.size() - 1));
}

}  // namespace

std::string first_wrong_product(int per_round, const std::function<std::string(Random&)>& check) {
  const auto number = [](const char* name, std::uint64_t otherwise) {
    return environment(name).empty() ? otherwise : std::stoull(std::string(environment(name)));
  };
  const std::uint64_t first = number("TILEMUL_TEST_SEED", 1);
  for (std::uint64_t seed = first; seed < first + number("TILEMUL_TEST_ROUNDS", 100); ++seed) {
    Random random(seed);
    for (int product = 0; product < per_round; ++product) {
      if (const std::string wrong = check(random); !wrong.empty())
        return text("TILEMUL_TEST_SEED=", seed, ": ", wrong);
    }
  }
  return "";
}

Sizes any_sizes(Random& random, Index k, Index multiply_adds) {
  const Index area = std::max<Index>(multiply_adds / std::max<Index>(k, 1), 1);
  const Index first = any_extent(random, area);
  const Index second = any_extent(random, std::max<Index>(area / first, 1));
  return one_in(random, 2) ? Sizes{first, second, k} : Sizes{second, first, k};
}

Dims broadcastable(Random& random, const Dims& batch, Index rows, Index columns) {
  Dims shape;
  const auto first = static_cast<int>(one_in(random, 3) ? between(random, 0, batch.rank()) : 0);
  for (int axis = first; axis < batch.rank(); ++axis)
    shape.push_back(one_in(random, 3) ? 1 : batch[axis]);
  shape.push_back(rows);
  shape.push_back(columns);
  return shape;
}

Tensor any_tensor(Random& random, Type type, const Dims& shape, bool is_output) {
  return Tensor(type, shape, any_arrangement(random, type, shape, is_output)).randomize(random);
}

std::string describe_view(const ConstView& view) {
  const Quantization given = view.quantization();
  const auto describe = [](const char* name, const Parameter& parameter) {
    if (const ConstView* tensor = parameter.tensor())
      return text(name, "(", describe_view(*tensor), ")");
    return parameter ? text(name, "(number)") : "";
  };
  return text(
      name_of(view.type()), view.shape(), " strides ", view.byte_strides(), " layout ",
      static_cast<int>(view.layout()),
      view.is_quantized() ? text(" block ", given.block.rows, "x", given.block.columns) : "",
      describe(" scale", given.scale), describe(" zero", given.zero_point),
      describe(" global", given.global_scale), "; ");
}

std::string describe_options(const Options& options) {
  std::string steps =
      text("alpha ", options.alpha, " beta ", options.beta, " ", name_of(options.precision));
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    steps += text(" ", name_of(options.post_ops[index].op));
  }
  return (options.bias ? "bias " + describe_view(*options.bias) : "") + steps;
}

namespace {

/// Whether the bias or a post-op's operand is `c` itself.
bool uses(const Options& options, const View& c) {
  bool found = options.bias && options.bias->data() == c.data();
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    const PostOp op = options.post_ops[index];
    found = found || (op.operand.tensor() != nullptr && op.operand.tensor()->data() == c.data());
  }
  return found;
}

/// Multiplies into a dirty NZ or ZN copy of `c`, and copies the result back.
std::string multiply_in_blocks(const Tensor& c, Layout layout,
                               const std::function<std::string(const View&)>& multiply) {
  const View& plain = c.view();
  const Tensor bytes(Type::u8, {storage_bytes(plain.type(), plain.shape(), layout)});
  const View blocked(bytes.view().data(), plain.type(), plain.shape(), layout);
  convert(plain, blocked);
  const std::string plan = multiply(blocked);
  convert(blocked, plain);
  return plan;
}

}  // namespace

std::string what_is_wrong(Random& random, const Drawer::Operand& a, const Drawer::Operand& b,
                          const Tensor& c, const Options& options,
                          const std::function<std::string(const View&)>& multiply) {
  const Tensor expected = expected_product(a.plain, b.plain, c, options);
  const bool blocked = one_in(random, 8) && !uses(options, c);
  const std::string plan =
      blocked ? multiply_in_blocks(c, one_of(random, {Layout::nz, Layout::zn}), multiply)
              : multiply(c);
  const std::string difference = c.difference_from(expected);
  if (difference.empty()) return "";
  return text(difference, ": ", describe_view(a.laid_out), describe_view(b.laid_out),
              describe_view(c), blocked ? "in blocks; " : "", describe_options(options), "; ",
              plan);
}

bool refuses_i32_bias(const ConstView& a, const ConstView& b) {
  return is_integer(a.type()) && is_integer(b.type()) &&
         (varies_along_rows(a.transposed().quantization().scale) ||
          varies_along_rows(b.quantization().scale));
}

Type any_operand_type(Random& random, bool integer) {
  if (integer) return one_of(random, {Type::i8, Type::i8, Type::u8, Type::i4, Type::u4});
  if (one_in(random, 3)) return Type::f32;
  for (;;) {
    if (const Type type = any_type(random); can_be_operand(type)) return type;
  }
}

Type any_output_type(Random& random) {
  if (one_in(random, 2)) return one_of(random, {Type::f32, Type::f32, Type::i32});
  for (;;) {
    if (const Type type = any_type(random); bits_of(type) > 4 && type != Type::e8m0) return type;
  }
}

ConstView Drawer::in_any_layout(const ConstView& view) {
  const bool pairs = bits_of(view.type()) == 4 && !one_in(random_, 3);
  if (view.rank() < 2 || (!pairs && !one_in(random_, 6))) return view;
  const Layout layout = pairs ? Layout::strided : Layout::nz;
  const bool turned = one_in(random_, 2);
  const ConstView source = turned ? view.transposed() : view;
  const Tensor bytes(Type::u8, {storage_bytes(view.type(), source.shape(), layout)});
  const View copy(keep(bytes).data(), view.type(), source.shape(), layout);
  convert(source, copy);
  return turned ? copy.transposed() : copy;
}

Tensor Drawer::any_codes(Type type, const Dims& shape) {
  const Tensor codes = any_tensor(random_, type, shape);
  const Index lowest = traits(type).lowest() < 0 ? -3 : 0;
  return sums_are_exact_ ? codes.fill([&](Index) { return real(between(random_, lowest, 3)); })
                         : codes;
}

Dims Drawer::any_broadcast(Dims shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (one_in(random_, 3)) shape[axis] = 1;
  }
  return shape;
}

Quantization Drawer::any_quantization(Type type, const Dims& shape, int k_axis) {
  Quantization result;
  if (one_in(random_, 4)) return result;
  const auto along_k =
      one_of<Index>(random_, {1, 3, 16, 32, 32, 32, 100, 128, 256, 300, 512, 1 << 20});
  const auto across = one_of<Index>(random_, {1, 1, 1, 1, 5, 16, 128});
  result.block = k_axis == -1 ? Block{across, along_k} : Block{along_k, across};
  const int last = shape.rank() - 1;
  Dims blocks = shape;
  blocks[last - 1] = blocks_in(shape[last - 1], result.block.rows);
  blocks[last] = blocks_in(shape[last], result.block.columns);
  const auto scale = [&](const Dims& of) -> Parameter {
    if (one_in(random_, 6)) return sums_are_exact_ ? 0.5 : 0.37;
    const Type scale_type = one_of(
        random_, {Type::f32, Type::f32, Type::f16, Type::bf16, Type::f64, Type::e4m3, Type::e8m0});
    return keep(any_tensor(random_, scale_type, any_broadcast(of)).fill([&](Index) {
      return sums_are_exact_ ? one_of(random_, {0.5, 1.0, 2.0})
                             : real(between(random_, 3, 999)) / 700;
    }));
  };
  if (!one_in(random_, 4)) result.scale = scale(blocks);
  if (is_integer(type) && one_in(random_, 2)) {
    const Type zero_type = one_of(random_, {type, type, Type::i8, Type::u8, Type::i32});
    const auto any_zero_point = [&](Index) {
      return real(sums_are_exact_ ? between(random_, -3, 3) : between(random_, -128, 255));
    };
    const Tensor zero_points = any_codes(zero_type, any_broadcast(blocks));
    if (zero_type == Type::i32) zero_points.fill(any_zero_point);
    result.zero_point = one_in(random_, 6) ? Parameter(any_zero_point(0)) : keep(zero_points);
  }
  blocks[last - 1] = blocks[last] = 1;
  if (one_in(random_, 6)) result.global_scale = scale(blocks);
  return result;
}

Drawer::Operand Drawer::operand(Type type, const Dims& shape, int k_axis) {
  const ConstView codes = keep(any_codes(type, shape));
  Quantization quantization = is_narrow(type) || one_in(random_, 8)
                                  ? any_quantization(type, shape, k_axis)
                                  : Quantization{};
  const ConstView plain = quantized_.emplace_back(codes, quantization);
  for (Parameter* parameter : {&quantization.scale, &quantization.zero_point}) {
    if (const ConstView* tensor = parameter->tensor()) *parameter = in_any_layout(*tensor);
  }
  const ConstView laid_out = quantized_.emplace_back(in_any_layout(codes), quantization);
  if (!one_in(random_, k_axis == -2 ? 2 : 6)) return {plain, laid_out};
  // Now and then it is packed the wrong way for its side.
  const bool upright = one_in(random_, 6) == (k_axis == -1);
  return {plain, packed_.emplace_back(upright ? pack(laid_out)
                                              : pack(laid_out.transposed()).transposed())};
}

Parameter Drawer::over_output(const Tensor& c) {
  if (one_in(random_, 5)) return 1.75;
  const Type type = one_in(random_, 2) ? Type::f32 : any_type(random_);
  return in_any_layout(keep(any_tensor(random_, type, any_broadcast(c.view().shape()))));
}

PostOp Drawer::any_post_op(const Tensor& c) {
  const auto op = static_cast<Op>(between(random_, 0, op_count - 1));
  if (op == Op::select) return select(over_output(c), over_output(c));
  if (operands_of(op) == 1) return binary(op, one_in(random_, 8) ? c.view() : over_output(c));
  if (op == Op::sum && c.view().type() == Type::u8) return sum(0.5, 3, Type::i8);
  // The sign of a zero is exempt, so nothing here may tell the two apart.
  return {op, one_of(random_, {-0.5, 0.25, 1.0}), one_of(random_, {1.0, 1.5, 2.0, 3.0})};
}

void Drawer::draw_epilogue(const Tensor& c, Options& options) {
  if (one_in(random_, 3)) {
    const Parameter bias =
        one_in(random_, 2) ? over_output(c)
                           : keep(any_tensor(random_, Type::i32, any_broadcast(c.view().shape())));
    options.bias = bias.tensor() != nullptr ? *bias.tensor() : c.view();
  }
  options.beta = one_of(random_, {0.0, 0.0, 0.0, 1.0});
  options.saturate = !one_in(random_, 3);
  if (one_in(random_, 4))
    options.out_zero_point = one_in(random_, 3) ? Parameter(-7) : over_output(c);
  if (one_in(random_, 2)) return;
  options.alpha = one_of(random_, {1.0, -0.3, 0.001});
  options.beta = one_of(random_, {0.0, 0.0, 0.7});
  for (auto count = one_of<Index>(random_, {0, 0, 1, 1, 2, 4}); count > 0; --count) {
    options.post_ops.push_back(any_post_op(c));
  }
  if (one_in(random_, 4)) options.out_scale = over_output(c);
}

}  // namespace tilemul::test
