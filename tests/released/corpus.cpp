// Every type, kind of scale, precision and post-op, in products that never change.
#include "released/corpus.hpp"

#include <optional>
#include <utility>

#include "released/sample.hpp"

namespace tilemul::test {
namespace {

using enum Type;
using Operands = std::pair<Type, Type>;

constexpr std::array operand_types{f64, f32, f16, bf16, e4m3, e5m2, hif8, e2m1, i8, u8, i4, u4};
constexpr std::array output_types{f64, f32, f16, bf16, e4m3, e5m2, hif8, i32, i8, u8};
/// One pair for each way in which a sum is kept.
constexpr std::array<Operands, 4> kinds_of_sum{{{f64, f64}, {f32, f32}, {bf16, bf16}, {u8, i8}}};

/// How many lines, and how many k, share a scale or a zero point. Zero is all of them.
struct Sharing {
  std::string_view name;
  std::int64_t lines;
  std::int64_t depth;
};

constexpr Sharing none{"none", 0, 0};
constexpr Sharing by_line{"line", 1, 0};
constexpr std::array sharings{none,
                              Sharing{"number", 0, 0},
                              by_line,
                              Sharing{"group32", 1, 32},
                              Sharing{"group48", 1, 48},
                              Sharing{"block16x128", 16, 128},
                              Sharing{"element", 1, 1}};

struct Scaling {
  Sharing scale = none;
  Sharing zero_point = none;
  Type scale_type = f32;
  bool has_global_scale = false;
};

/// An operand of `lines` x `depth`. Where both vary along an axis, scale and zero point agree.
Quantized scaled(Sample& sample, Type type, std::int64_t lines, std::int64_t depth,
                 const Scaling& scaling) {
  const auto grid = [&](const Sharing& sharing) {
    const auto count = [](std::int64_t size, std::int64_t block) {
      return block == 0 ? 1 : (size + block - 1) / block;
    };
    return Dims{count(lines, sharing.lines), count(depth, sharing.depth)};
  };
  const Sharing& scale = scaling.scale;
  const Sharing& zero_point = scaling.zero_point;
  Quantization quantization{.block = {std::max({scale.lines, zero_point.lines, std::int64_t{1}}),
                                      std::max({scale.depth, zero_point.depth, std::int64_t{1}})}};
  if (scale.name == "number") {
    quantization.scale = 0.0123;
  } else if (scale.name != none.name) {
    quantization.scale = sample.scales(scaling.scale_type, grid(scale));
  }
  if (zero_point.name == "number") {
    quantization.zero_point = 3;
  } else if (zero_point.name != none.name) {
    quantization.zero_point = sample.values(type, grid(zero_point));
  }
  if (scaling.has_global_scale) quantization.global_scale = 0.7;
  return {sample.matrix(type, lines, depth), quantization};
}

Type wide_enough_for(const Operands& types) {
  return types.first == f64 || types.second == f64 ? f64 : f32;
}

class Corpus {
 public:
  Corpus() {
    add_types();
    add_outputs();
    add_scales();
    add_zero_points();
    add_formats();
    add_precisions();
    add_post_ops();
    add_epilogues();
    add_extremes();
  }

  std::vector<ReleasedProduct> products;

 private:
  /// `body(sample)` adds its products to the sample.
  template <class Body, class... Words>
  void list(std::string_view group, const Operands& types, const Body& body,
            const Words&... words) {
    std::string name(group);
    name.append("/").append(name_of(types.first)).append("*").append(name_of(types.second));
    (name.append("/").append(words), ...);
    products.push_back(
        {name, types == Operands{bf16, bf16}, [name, body](const Multiply& multiply) {
           Sample sample(name, multiply);
           body(sample);
           return sample.hash();
         }});
  }

  /// Two products of scaled operands. `options_for(sample, m, n)` completes each.
  template <class OptionsFor>
  static auto products_of(const Operands& types, const Scaling& a, const Scaling& b,
                          std::optional<Type> output, const OptionsFor& options_for) {
    return [=](Sample& sample) {
      for (const Dims& size : sample.sizes()) {
        const Quantized left = scaled(sample, types.first, size[0], size[2], a);
        const Quantized right = scaled(sample, types.second, size[1], size[2], b).transposed();
        const Options options = options_for(sample, size[0], size[1]);
        sample.add(left, right, output.value_or(result_type(left, right, options)), options);
      }
    };
  }

  static auto always(const Options& options = {}) {
    return
        [options](Sample& /*sample*/, std::int64_t /*m*/, std::int64_t /*n*/) { return options; };
  }

  /// It brings a sum to about 1, where the post-ops and narrow outputs have most to show.
  static double alpha_for(const Operands& types) { return is_integer(types.first) ? 4e-6 : 0.03; }

  void add_types() {
    for (const Type a : operand_types) {
      for (const Type b : operand_types) {
        const Type sums = is_integer(a) && is_integer(b) ? i32 : wide_enough_for({a, b});
        list("types", {a, b}, products_of({a, b}, {}, {}, sums, always()));
      }
    }
  }

  void add_outputs() {
    for (const Operands& types : kinds_of_sum) {
      for (const Type output : output_types) {
        list("output", types, products_of(types, {}, {}, output, always()), name_of(output));
        const Options overflowing{.alpha = 3e4 * alpha_for(types), .saturate = false};
        list("output", types, products_of(types, {}, {}, output, always(overflowing)),
             name_of(output), "unsaturated");
      }
    }
  }

  void add_scales() {
    for (const Operands& types :
         {Operands{f32, i8}, {bf16, bf16}, {e4m3, e4m3}, {u8, i8}, {i8, i4}, {f64, e2m1}}) {
      for (const Sharing& a : sharings) {
        for (const Sharing& b : sharings) {
          list("scale", types, products_of(types, {a}, {b}, wide_enough_for(types), always()),
               a.name, b.name);
        }
      }
      for (const Type stored : {f64, f32, f16, bf16, e4m3, e5m2, hif8, e2m1, e8m0}) {
        for (const Sharing& b : {by_line, sharings[3]}) {
          const auto body = products_of(types, {by_line, none, stored, true},
                                        {b, none, stored, true}, wide_enough_for(types), always());
          list("global_scale", types, body, b.name, name_of(stored));
        }
      }
    }
  }

  void add_zero_points() {
    for (const Operands& types : {Operands{f32, u4}, {f16, u8}, {u8, i8}, {i8, u4}, {u4, i4}}) {
      for (const Sharing& sharing : sharings) {
        const Sharing& of_a = is_integer(types.first) ? sharing : none;
        list("zero_point", types,
             products_of(types, {none, of_a}, {none, sharing}, std::nullopt, always()),
             sharing.name, "alone");
        list("zero_point", types,
             products_of(types, {of_a, of_a}, {sharing, sharing}, f32, always()), sharing.name,
             "scaled_alike");
        list("zero_point", types, products_of(types, {}, {sharings[1], sharing}, f32, always()),
             sharing.name, "scaled_by_a_number");
      }
    }
  }

  void add_formats() {
    for (const Type source : {f64, f32, f16, bf16}) {
      for (const std::string_view format : {"i8", "u8", "i4", "u4", "e4m3", "e5m2", "hif8", "e2m1",
                                            "mxfp4", "mxfp8", "mxfp8_e5m2", "nvfp4"}) {
        const auto body = [=](Sample& sample) {
          for (const Dims& size : sample.sizes()) {
            const View a = sample.matrix(f32, size[0], size[2]);
            const Quantized b = quantize(sample.matrix(source, size[2], size[1]), format);
            sample.add_values_of(b);
            sample.add(a, b, f32);
            if (is_integer(b.type())) sample.add(a, b, f32, {.precision = Precision::int8});
          }
        };
        list("quantize", {f32, source}, body, format);
      }
    }
  }

  void add_precisions() {
    const auto tf32 = always({.precision = Precision::tf32});
    for (const Operands& types :
         {Operands{f32, f32}, {f32, f64}, {f32, bf16}, {f16, f32}, {f32, i4}, {e4m3, f32}}) {
      for (const Sharing& b : {none, sharings[3]})
        list("tf32", types, products_of(types, {}, {b}, wide_enough_for(types), tf32), b.name);
    }
    const auto int8 = always({.alpha = 0.3, .precision = Precision::int8});
    for (const Type a : {f64, f32, f16, bf16, e4m3}) {
      for (const Type b : {i8, u8, i4, u4}) {
        for (const Sharing& sharing : sharings) {
          const Scaling scaling{sharing, b == u8 || b == u4 ? sharing : none, f16};
          list("int8", {a, b}, products_of({a, b}, {}, scaling, wide_enough_for({a, b}), int8),
               sharing.name);
        }
      }
    }
  }

  /// An operand is a number, a row, a column or a whole matrix.
  static Parameter any_operand(Sample& sample, std::int64_t m, std::int64_t n) {
    const std::int64_t form = sample.between(0, 3);
    if (form == 0) return 0.75;
    const Type type = std::array{f64, f32, bf16, i8}[sample.between(0, 3)];
    return sample.values(type, {form == 1 ? 1 : m, form == 2 ? 1 : n});
  }

  static PostOp with_arguments(Op op, Sample& sample, std::int64_t m, std::int64_t n) {
    if (operands_of(op) == 0) {
      return op == Op::clip ? clip(-0.6, 1.1) : PostOp{.op = op, .alpha = 0.6, .beta = 1.7};
    }
    const Parameter operand = any_operand(sample, m, n);
    if (op != Op::select) return binary(op, operand);
    return select(sample.filled(u8, {m, n}, [&] { return sample.between(0, 1) == 0 ? 0.0 : 1.0; }),
                  operand);
  }

  void add_post_ops() {
    for (const Operands& types : kinds_of_sum) {
      for (const std::string_view name :
           {"abs",  "exp",   "log",         "sqrt",      "square",    "tanh",  "logistic", "round",
            "mish", "silu",  "gelu",        "gelu_tanh", "relu",      "elu",   "linear",   "pow",
            "clip", "swish", "hardsigmoid", "hardswish", "soft_relu", "prelu", "add",      "sub",
            "mul",  "div",   "min",         "max",       "ge",        "gt",    "le",       "lt",
            "eq",   "ne",    "select",      "sum"}) {
        const auto options_for = [=](Sample& sample, std::int64_t m, std::int64_t n) {
          return Options{.alpha = alpha_for(types),
                         .post_ops = {with_arguments(parse_op(name), sample, m, n)}};
        };
        list("post_op", types, products_of(types, {}, {}, wide_enough_for(types), options_for),
             name);
      }
    }
  }

  void add_epilogues() {
    for (const Operands& types : kinds_of_sum) {
      for (const Type type : {f64, f32, f16, bf16, e4m3, i32, i8}) {
        const auto biased = [=](Sample& sample, std::int64_t /*m*/, std::int64_t n) {
          return Options{.beta = 1, .bias = sample.values(type, {n})};
        };
        list("bias", types, products_of(types, {}, {}, std::nullopt, biased), name_of(type));
        const auto every_step = [=](Sample& sample, std::int64_t m, std::int64_t n) {
          return Options{.alpha = 900 * alpha_for(types),
                         .beta = -0.3,
                         .bias = sample.values(type, {m, 1}),
                         .post_ops = {silu(), mul(any_operand(sample, m, n)), clip(-90, 70)},
                         .out_scale = sample.scales(f32, {1, n}),
                         .out_zero_point = 5};
        };
        list("every_step", types, products_of(types, {sharings[1]}, {by_line}, type, every_step),
             name_of(type));
      }
    }
  }

  void add_extremes() {
    for (const Operands& types :
         {Operands{f64, f64}, {f32, f32}, {bf16, bf16}, {f16, e4m3}, {u8, i8}, {f32, u4}}) {
      const auto of_shapes = [=](const Dims& a, const Dims& b, const Options& options = {}) {
        return [=](Sample& sample) {
          const View left = sample.values(types.first, a);
          sample.add(left, sample.values(types.second, b), wide_enough_for(types), options);
        };
      };
      list("spans", types, of_shapes({2, 33'000}, {33'000, 3}, {.schedule = Schedule::stream_k}));
      list("batch", types, of_shapes({2, 1, 5, 40}, {3, 40, 18}));
      list("tiny", types, of_shapes({3, 7}, {7, 2}));
      list("no_depth", types, of_shapes({3, 0}, {0, 5}, {.beta = 0.3}));
      list("special", types, [=](Sample& sample) {
        constexpr double endless = std::numeric_limits<double>::infinity();
        const auto special = [&] {
          const std::array rare{endless, -endless, std::nan(""), 3e38, 0.0};
          return sample.between(0, 60) == 0 ? rare[sample.between(0, 4)] : 1e-20;
        };
        const View a = sample.filled(types.first, {19, 20}, special);
        sample.add(a, sample.filled(types.second, {20, 21}, special), wide_enough_for(types));
      });
    }
  }
};

}  // namespace

std::vector<ReleasedProduct> released_products() { return Corpus().products; }

}  // namespace tilemul::test
