// `tilemul check`: judges a result in a file, and reports as text, JSON and a picture.
#include "tilemul/check.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "formula.hpp"
#include "pictures.hpp"
#include "progress_bar.hpp"

namespace tilemul::cli {
namespace {

using Json = nlohmann::ordered_json;

/// JSON has no infinity or NaN.
Json number(double value) {
  if (std::isnan(value)) return "nan";
  return std::isfinite(value) ? Json(value) : Json(fmt::to_string(value));
}

Json json_of(const CheckReport& report, bool passed) {
  const TileMap& map = report.map;
  Json tiles = Json::array();
  for (std::int64_t down = 0; down < map.tiles_down; ++down) {
    for (std::int64_t across = 0; across < map.tiles_across; ++across) {
      if (map.bad_in(down, across) == 0) continue;
      tiles.push_back({{"row", down * map.tile.rows},
                       {"column", across * map.tile.columns},
                       {"bad", map.bad_in(down, across)}});
    }
  }
  Json worst;
  if (const auto& element = report.worst) {
    worst = {{"index", std::vector(element->index.begin(), element->index.end())},
             {"result", number(element->result)},
             {"expected", number(element->expected)},
             {"low", number(element->low)},
             {"high", number(element->high)},
             {"ratio", number(element->ratio)}};
  }
  const bool has_cause = report.cause != Cause::none;
  return {{"passed", passed},
          {"elements", report.elements},
          {"bad", report.bad},
          {"bad_nans", report.bad_nans},
          {"bad_zeros", report.bad_zeros},
          {"unbounded", report.unbounded},
          {"loose", report.loose},
          {"failed_by_cause", report.failed_by_cause},
          {"has_warning", report.has_warning()},
          {"must_be_equal", report.must_be_equal},
          {"worst", worst},
          {"cause", has_cause ? Json(name_of(report.cause)) : Json()},
          {"evidence", has_cause ? Json(report.evidence) : Json()},
          {"tile", {map.tile.rows, map.tile.columns}},
          {"bad_tiles", tiles}};
}

}  // namespace

bool check_file(const CheckArguments& arguments) {
  const io::Array file = io::read_operand(arguments.result);
  OpenFormula formula(arguments.formula);
  formula.scale_output(arguments.result, file.view.quantization());
  const ConstView result = file.view.codes();
  if (const auto stated = arguments.formula.product.output_type();
      stated && stated != result.type()) {
    io::refuse("{} is {}, but --out-type is {}; name its type as FILE:TYPE, or leave the flag out",
               arguments.result, name_of(result.type()), name_of(*stated));
  }
  CheckOptions kernel{.truncating = arguments.truncating,
                      .longest_chain = arguments.longest_chain,
                      .offsets = formula.offsets};
  if (arguments.accumulator) kernel.accumulator = parse_type(*arguments.accumulator);
  if (arguments.tile) kernel.tile = io::parse_block(*arguments.tile);
  std::optional<io::Array> old;
  if (arguments.old_output) {
    kernel.old_output = old.emplace(io::read_operand(*arguments.old_output)).view;
  } else if (reads_old_output(formula.options)) {
    io::refuse("--beta and sum read what C held before; name that with --old");
  }
  PictureFile picture(arguments.svg);

  const CheckReport report = formula.naming_files([&] {
    const ProgressBar bar("checking");
    kernel.progress = bar.callback();
    return check(result, formula.a.view, formula.b.view, formula.options, kernel);
  });
  const bool passed = report.passed() && !(arguments.strict && report.has_warning());
  picture.draw(report);
  if (arguments.json) {
    fmt::print("{}\n", json_of(report, passed).dump(2));
  } else {
    fmt::print("{}{}", report.summary(),
               passed == report.passed() ? "" : "--strict makes that warning a failure\n");
  }
  return passed;
}

}  // namespace tilemul::cli
