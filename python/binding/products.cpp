// `matmul`, `grouped_matmul` and `explain`: their options, their output and their checks.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <limits>

#include "arguments.hpp"

namespace tilemul::python {
namespace {

/// The order of the tuple in which the package passes a product's keywords.
enum Keyword : std::uint8_t {
  out,
  out_dtype,
  alpha,
  beta,
  bias,
  post_ops,
  out_scale,
  out_zero_point,
  saturate,
  precision,
  determinism,
  schedule,
  threads,
  keyword_count,
};

int threads_of(nb::handle given) {
  if (given.is_none()) return 0;
  if (PyIndex_Check(given.ptr()) == 0) {
    raise_type_error("threads is ", repr_of(given), "; give a whole number or None");
  }
  const Py_ssize_t count = PyNumber_AsSsize_t(given.ptr(), nullptr);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (count < 1 || count > max_threads) {
    raise_value_error("threads is ", repr_of(given), "; use 1 to ", max_threads, ", or None");
  }
  return static_cast<int>(count);
}

void require_storable(Type type) {
  if (bits_of(type) >= 8 && type != Type::e8m0) return;
  raise_type_error("the result cannot be ", name_of(type), "; use cast or quantize afterwards");
}

/// The options and the output of one call. It cannot move, since the options point into it.
class Call {
 public:
  explicit Call(const nb::tuple& keywords) : keywords_(keywords) {
    if (keywords.size() != keyword_count) raise_type_error("the keywords are incomplete");
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  ConstView operand(nb::handle given, const char* name) {
    ConstView view = arguments_.operand(given, name);
    require_operand_type(view, name);
    return view;
  }

  /// Reads the keywords, and returns the type that the result must have.
  Type prepare(const ConstView& a, const ConstView& b) {
    options_.alpha = number_of(item(keywords_, alpha), "alpha");
    options_.beta = number_of(item(keywords_, beta), "beta");
    arguments_.post_ops(item(keywords_, post_ops), options_.post_ops);
    if (!item(keywords_, out_scale).is_none()) {
      options_.out_scale = arguments_.parameter(item(keywords_, out_scale), "out_scale");
    }
    if (!item(keywords_, out_zero_point).is_none()) {
      options_.out_zero_point =
          arguments_.parameter(item(keywords_, out_zero_point), "out_zero_point");
    }
    options_.saturate = static_cast<bool>(nb::bool_(item(keywords_, saturate)));
    options_.precision = parse_precision(text_of(item(keywords_, precision), "precision"));
    if (!item(keywords_, determinism).is_none()) {
      options_.determinism =
          parse_determinism(text_of(item(keywords_, determinism), "determinism"));
    }
    options_.schedule = parse_schedule(text_of(item(keywords_, schedule), "schedule"));
    options_.threads = threads_of(item(keywords_, threads));
    if (!item(keywords_, bias).is_none()) read_bias(result_type(a, b, options_) == Type::i32);
    const Type type = choose_type(a, b);
    require_storable(type);
    options_.executor = arguments_.executor();
    return type;
  }

  /// Has `multiply` fill `out` or a new array, and returns that.
  template <class Multiply>
  nb::object run(Type type, const Dims& shape, std::int64_t depth, const Multiply& multiply) {
    arguments_.require_no_gradient();
    const double operations = element_count(shape) * static_cast<double>(depth + 1);
    if (output_) {
      require_shape(*output_, shape);
      without_gil(operations,
                  [&] { through_copy_on_overlap(*output_, multiply, options_.executor); });
      arguments_.note_output_written();
      return nb::borrow(item(keywords_, out));
    }
    require_no_old_values();
    const Array made = arguments_.make(type, shape);
    const View c = made.view_as(type, "the result");
    without_gil(operations, [&] { multiply(c); });
    const nb::object result = arguments_.deliver(made, type);
    // As in NumPy, the product of two vectors is a scalar.
    const bool is_scalar =
        shape.rank() == 0 && made.family == Family::numpy && result.is(made.owner);
    return is_scalar ? result[nb::tuple()] : result;
  }

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::optional<View>& output() const { return output_; }

 private:
  /// A whole number joins an exact sum as an i32 would, and is otherwise added after the scales.
  void read_bias(bool is_exact) {
    const Parameter given = arguments_.parameter(item(keywords_, bias), "bias");
    const double* const number = given.number();
    if (number == nullptr) {
      options_.bias = *given.tensor();
    } else if (is_exact && PyIndex_Check(item(keywords_, bias).ptr()) != 0 &&
               std::abs(*number) <= std::numeric_limits<std::int32_t>::max()) {
      whole_bias_ = static_cast<std::int32_t>(*number);
      options_.bias = ConstView(&whole_bias_, Type::i32, {});
    } else {
      float_bias_ = *number;
      options_.bias = ConstView(&float_bias_, Type::f64, {});
    }
  }

  Type choose_type(const ConstView& a, const ConstView& b) {
    std::optional<Type> stated;
    if (!item(keywords_, out_dtype).is_none())
      stated = type_named(item(keywords_, out_dtype), "out_dtype");
    if (item(keywords_, out).is_none()) return stated ? *stated : result_type(a, b, options_);
    const Type type = output_.emplace(arguments_.output(item(keywords_, out), "out")).type();
    if (stated && stated != type) {
      raise_type_error("out is ", name_of(type), " but out_dtype is ", name_of(*stated),
                       "; leave out_dtype out");
    }
    return type;
  }

  static void require_shape(const View& output, const Dims& shape) {
    if (output.shape() == shape) return;
    raise_value_error("out has shape ", repr_of(to_python(output.shape())),
                      " but the product has shape ", repr_of(to_python(shape)),
                      "; give out that shape");
  }

  void require_no_old_values() const {
    bool sums = false;
    for (std::size_t index = 0; index < options_.post_ops.size(); ++index) {
      sums = sums || options_.post_ops[index].op == Op::sum;
    }
    if (!sums && options_.beta == 0) return;
    raise_value_error(sums ? "post-op sum" : "beta", " reads the old values of out, but none was ",
                      "given; pass out");
  }

  const nb::tuple& keywords_;
  Arguments arguments_;
  Options options_;
  std::optional<View> output_;
  std::int32_t whole_bias_ = 0;
  double float_bias_ = 0;
};

nb::object multiply(nb::handle left, nb::handle right, const nb::tuple& keywords) {
  Call call(keywords);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const Dims shape = result_shape(a.shape(), b.shape());
  return call.run(type, shape, a.shape()[a.rank() - 1],
                  [&](const View& c) { matmul(a, b, c, call.options()); });
}

nb::object multiply_groups(nb::handle left, nb::handle right,
                           const std::vector<std::int64_t>& offsets, const nb::tuple& keywords) {
  Call call(keywords);
  const ConstView a = call.operand(left, "a");
  const bool is_list = nb::isinstance<nb::tuple>(right);
  std::vector<ConstView> weights;
  for (const nb::handle matrix : is_list ? nb::borrow<nb::tuple>(right) : nb::make_tuple(right)) {
    weights.push_back(call.operand(matrix, "weights"));
  }
  if (weights.empty()) raise_value_error("weights is empty; give a matrix for each group");
  const ConstView& first = weights.front();
  if (a.rank() != 2 || first.rank() != (is_list ? 2 : 3)) {
    raise_value_error("a has shape ", to_string(a.shape()), " and weights ", is_list ? "each " : "",
                      to_string(first.shape()), "; give [M, K], and [E, K, N] or a list of [K, N]");
  }
  const Type type = call.prepare(a, first);
  return call.run(type, {a.shape()[0], first.shape()[first.rank() - 1]}, a.shape()[1],
                  [&](const View& c) {
                    if (is_list) {
                      grouped_matmul(a, weights, offsets, c, call.options());
                    } else {
                      grouped_matmul(a, first, offsets, c, call.options());
                    }
                  });
}

std::string explain(nb::handle left, nb::handle right, const nb::tuple& keywords) {
  Call call(keywords);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const View c = call.output().value_or(View(nullptr, type, result_shape(a.shape(), b.shape())));
  return joined(name_of(a.type()), to_string(a.shape()), " x ", name_of(b.type()),
                to_string(b.shape()), " -> ", name_of(type), to_string(c.shape()), "\n",
                Plan(a, b, c, call.options()).summary());
}

}  // namespace

void define_products(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  module.def("matmul", &multiply, any(), any(), nb::arg());
  module.def("grouped_matmul", &multiply_groups, any(), any(), nb::arg(), nb::arg());
  module.def("explain", &explain, any(), any(), nb::arg());
  module.def("result_type", [](nb::handle a, nb::handle b) {
    return to_python(name_of(result_type(type_named(a, "a"), type_named(b, "b"))));
  });
}

}  // namespace tilemul::python
