// `exact_matmul` and `check`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"

namespace tilemul::python {
namespace {

using Offsets = std::optional<std::vector<std::int64_t>>;

/// These calls can be long, so even without a callback they look for Ctrl-C.
Progress progress_for(nb::handle callback) {
  return [callback](double done) {
    const HeldGil held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!callback.is_none()) call_python(callback, done);
  };
}

nb::object multiply_exactly(nb::handle left, nb::handle right, const nb::tuple& keywords,
                            const Offsets& offsets, nb::handle progress) {
  Call call(keywords, Use::multiplies);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const Dims shape = (offsets ? grouped_result_shape : result_shape)(a.shape(), b.shape());
  return call.run(type, shape, a.shape()[a.rank() - 1], [&](const View& c) {
    exact_matmul(a, b, c, call.options(), {offsets, progress_for(progress)});
  });
}

nb::dict bad_tiles_of(const TileMap& map) {
  nb::dict tiles;
  for (std::int64_t down = 0; down < map.tiles_down; ++down) {
    for (std::int64_t across = 0; across < map.tiles_across; ++across) {
      if (const std::int64_t bad = map.bad_in(down, across); bad > 0)
        tiles[nb::make_tuple(down * map.tile.rows, across * map.tile.columns)] = bad;
    }
  }
  return tiles;
}

nb::dict fields_of(const CheckReport& report) {
  const bool has_cause = report.cause != Cause::none;
  nb::dict fields;
  fields["elements"] = report.elements;
  fields["bad"] = report.bad;
  fields["bad_nans"] = report.bad_nans;
  fields["bad_zeros"] = report.bad_zeros;
  fields["unbounded"] = report.unbounded;
  fields["loose"] = report.loose;
  fields["failed_by_cause"] = report.failed_by_cause;
  fields["has_warning"] = report.has_warning();
  fields["must_be_equal"] = report.must_be_equal;
  fields["worst"] = nb::none();
  if (const auto& worst = report.worst) {
    fields["worst"] = nb::make_tuple(to_python(worst->index), worst->result, worst->expected,
                                     worst->low, worst->high, worst->ratio);
  }
  fields["cause"] = has_cause ? to_python(name_of(report.cause)) : nb::none();
  fields["evidence"] = has_cause ? nb::cast(report.evidence) : nb::none();
  fields["tile"] = nb::make_tuple(report.map.tile.rows, report.map.tile.columns);
  fields["bad_tiles"] = bad_tiles_of(report.map);
  fields["summary"] = report.summary();
  return fields;
}

nb::dict judge(nb::handle given, nb::handle left, nb::handle right, const nb::tuple& keywords,
               const Offsets& offsets, nb::handle progress, nb::handle old, nb::handle accumulator,
               bool truncating, std::optional<std::int64_t> longest_chain,
               std::optional<std::pair<std::int64_t, std::int64_t>> tile) {
  Call call(keywords, Use::inspects);
  const ConstView result = call.result(given, "result");
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type stated = call.prepare(a, b);
  if (!item(keywords, out_dtype).is_none() && stated != result.type()) {
    raise_type_error("result is ", name_of(result.type()), " but out_dtype is ", name_of(stated),
                     "; leave out_dtype out");
  }
  CheckOptions kernel{.truncating = truncating,
                      .longest_chain = longest_chain,
                      .offsets = offsets,
                      .progress = progress_for(progress)};
  if (!accumulator.is_none()) kernel.accumulator = type_named(accumulator, "accumulator");
  if (tile) kernel.tile = {tile->first, tile->second};
  if (!old.is_none()) {
    kernel.old_output = call.result(old, "old");
  } else if (reads_old_output(call.options())) {
    raise_value_error("beta and post-op sum read what the output held before; pass that as old");
  }
  const CheckReport report = [&] {
    const ReleasedGil released;
    return check(result, a, b, call.options(), kernel);
  }();
  return fields_of(report);
}

}  // namespace

void define_verification(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  module.def("exact_matmul", &multiply_exactly, any(), any(), nb::arg(), any(), any());
  module.def("check", &judge, any(), any(), any(), nb::arg(), any(), any(), any(), any(), nb::arg(),
             any(), any());
}

}  // namespace tilemul::python
