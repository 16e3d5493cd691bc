// `tilemul explain`: a plan and its timelines, as text, JSON and a picture.
#include "tilemul/explain.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "pictures.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Subject {
  TypeTriple types;
  Explanation explanation;
};

Dims parse_tile(const char* flag, const std::string& text, int least, const char* form) {
  const Dims sizes = io::parse_shape(text);
  if (sizes.rank() != least && sizes.rank() != least + 1)
    io::refuse("{} is '{}'; give {}", flag, text, form);
  return sizes;
}

/// A view with no data: planning reads none.
ConstView matrix(Type type, Index rows, Index columns, bool transposed) {
  return transposed ? ConstView(nullptr, type, {columns, rows}).transposed()
                    : ConstView(nullptr, type, {rows, columns});
}

Subject on_cpu(const ExplainArguments& arguments, const TileShape& size, int workers) {
  if (arguments.outer_tile || arguments.buffers) {
    io::refuse(
        "--outer-tile and --buffers describe an Ascend's L1; add --target ascend950 or atlas-a2");
  }
  const OperandKinds& kinds = arguments.operands;
  io::Parameters parameters;
  Options options = arguments.product.options(parameters);
  options.threads = workers;
  const std::string a_type = kinds.type.empty() ? "f32" : kinds.type;
  const ConstView a = matrix(parse_type(a_type), size.m, size.k, arguments.product.transpose_a);
  ConstView b = matrix(parse_type(kinds.b_type.value_or(a_type)), size.k, size.n,
                       arguments.product.transpose_b);
  // Only real operands can be quantized or packed.
  std::optional<io::OwnedArray> zeros;
  if (kinds.packed || kinds.quantize.format) {
    const bool turned = arguments.product.transpose_b;
    const ConstView& stored = zeros.emplace(b.type(), (turned ? b.transposed() : b).shape()).view();
    b = turned ? stored.transposed() : stored;
  }
  const std::optional<Quantized> quantized = kinds.quantize.apply(b);
  if (quantized) b = *quantized;
  std::optional<Packed> packed;
  if (kinds.packed) b = packed.emplace(b);

  const Type c_type = arguments.product.output_type().value_or(result_type(a, b, options));
  std::optional<TileShape> tile;
  if (arguments.tile) {
    const Dims given = parse_tile("--tile", *arguments.tile, 2, "MxN or MxNxK");
    constexpr Index chunk = 256;
    tile = {given[0], given[1], given.rank() == 3 ? given[2] : chunk};
  }
  return {{a.type(), b.type(), c_type},
          explain(a, b, View(nullptr, c_type, {size.m, size.n}), options, tile)};
}

Subject on_ascend(const ExplainArguments& arguments, const Target& target, const TileShape& size,
                  int workers) {
  const OperandKinds& kinds = arguments.operands;
  const ProductFlags& flags = arguments.product;
  if (kinds.packed || kinds.quantize.format || !flags.post_ops.empty() ||
      parse_schedule(flags.schedule) != Schedule::automatic) {
    io::refuse(
        "Blaze's example has no --packed, --quantize, --post-op or --schedule; leave them out");
  }
  const std::string a_type = kinds.type.empty() ? "f16" : kinds.type;
  const Type a = parse_type(a_type);
  const Type b = parse_type(kinds.b_type.value_or(a_type));
  BlazeProblem problem{.size = size,
                       .types = {a, b, flags.output_type().value_or(result_type(a, b))},
                       .transpose_a = flags.transpose_a,
                       .transpose_b = flags.transpose_b,
                       .cores = workers != 0 ? workers : target.cores,
                       .buffers = arguments.buffers.value_or(2)};
  if (arguments.outer_tile) {
    const Dims given = parse_tile("--outer-tile", *arguments.outer_tile, 3, "MxNxK or MxNxKxK");
    problem.outer = {given[0], given[1], given[2]};
    if (given.rank() == 4) problem.outer_b_depth = given[3];
    problem.tile_m = given[0];
    problem.tile_n = given[1];
  }
  if (arguments.tile) {
    const Dims given = parse_tile("--tile", *arguments.tile, 2, "MxN or MxNxK");
    problem.tile_m = given[0];
    problem.tile_n = given[1];
    if (given.rank() == 3) problem.inner_k = given[2];
  }
  return {problem.types, explain(target, problem)};
}

Subject subject_of(const ExplainArguments& arguments, const TileShape& size) {
  if (const int count = arguments.workers.value_or(1); count < 1 || count > max_threads) {
    io::refuse("--workers is {}; use 1 to {}", count, max_threads);
  }
  const int workers = arguments.workers.value_or(arguments.product.threads);
  if (spells(arguments.target, "cpu")) return on_cpu(arguments, size, workers);
  for (const Target* target : {&ascend950, &atlas_a2}) {
    if (spells(arguments.target, target->name)) return on_ascend(arguments, *target, size, workers);
  }
  io::refuse("--target {} is unknown; use cpu, {} or {}", arguments.target, ascend950.name,
             atlas_a2.name);
}

/// One worker's time, until `longest`, in `width` characters.
std::string bar_of(const Timeline& timeline, std::size_t worker, double longest, int width) {
  std::string bar(static_cast<std::size_t>(width), ' ');
  const auto paint = [&](double from, double to, char mark) {
    // Even the shortest stint gets a character.
    const auto first = std::min<Index>(std::lround(from / longest * width), width - 1);
    const auto end = std::clamp<Index>(std::lround(to / longest * width), first + 1, width);
    std::fill(bar.begin() + first, bar.begin() + end, mark);
  };
  paint(0, timeline.duration(), '.');
  double time = 0;
  for (const Stint& stint : timeline.workers[worker]) {
    const bool whole = stint.k_end - stint.k_begin == timeline.depth;
    paint(time, time + timeline.time_of(stint),
          whole ? '#' : static_cast<char>('a' + (stint.first_tile % 26)));
    time += timeline.time_of(stint);
  }
  return bar;
}

void print_timelines(const std::vector<Timeline>& timelines) {
  const int width = timelines.size() > 3 ? 20 : 28;
  const auto print_row = [&](const std::string& heading, const auto& cell_of) {
    std::string line = fmt::format("{:<14}", heading);
    for (const Timeline& timeline : timelines)
      line += fmt::format("{:<{}}  ", cell_of(timeline), width);
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  };
  print_row("", [](const Timeline& each) { return each.name; });
  print_row("utilisation",
            [](const Timeline& each) { return fmt::format("{:.1f}%", 100 * each.utilisation()); });
  print_row("time in tiles",
            [](const Timeline& each) { return fmt::format("{:.4g}", each.duration()); });
  print_row("idle workers", [](const Timeline& each) { return each.idle_workers(); });
  print_row("shared tiles", [](const Timeline& each) { return each.shared_tiles(); });
  print_row("partial sums", [](const Timeline& each) { return each.partial_sums(); });
  const double longest = std::ranges::max(timelines, {}, &Timeline::duration).duration();
  for (std::size_t worker = 0; worker < timelines.front().workers.size(); ++worker) {
    print_row(fmt::format("worker {}", worker),
              [&](const Timeline& each) { return bar_of(each, worker, longest, width); });
  }
  fmt::print(
      "\n'#' is whole tiles, a letter is part of a shared tile, and '.' is idle. This is a model: "
      "it counts\n"
      "steps along K, and not the time to add partial sums up.\n");
}

void print_text(const Explanation& e, const std::string& title) {
  fmt::print("{}\n\nkernel     {}\n  why      {}\n", title, e.kernel, e.kernel_reason);
  if (e.timelines.empty()) return;
  fmt::print("blocking   {}\nschedule   {}\n  why      {}\nworkspace  {} KiB\n", e.blocking,
             e.schedule, e.schedule_reason, ceil_div(e.workspace_bytes, kibibyte));
  const Timeline& first = e.timelines.front();
  fmt::print("\nTiles: {} of {}x{}, in steps of {} k. Workers: {}.\n\n", first.tiles, e.tile.m,
             e.tile.n, e.tile.k, first.workers.size());
  print_timelines(e.timelines);
}

Json json_of(const TileShape& tile) { return {tile.m, tile.n, tile.k}; }

Json json_of(const Timeline& timeline) {
  Json workers = Json::array();
  for (const std::vector<Stint>& stints : timeline.workers) {
    Json& own = workers.emplace_back(Json::array());
    for (const Stint& stint : stints) {
      own.push_back({{"first_tile", stint.first_tile},
                     {"tiles", stint.tiles},
                     {"tile_step", stint.tile_step},
                     {"k_begin", stint.k_begin},
                     {"k_end", stint.k_end}});
    }
  }
  return {{"utilisation", timeline.utilisation()},   {"duration", timeline.duration()},
          {"idle_workers", timeline.idle_workers()}, {"shared_tiles", timeline.shared_tiles()},
          {"partial_sums", timeline.partial_sums()}, {"workers", workers}};
}

Json json_of(const Subject& subject, const TileShape& size, const std::string& target) {
  const Explanation& e = subject.explanation;
  const TypeTriple& types = subject.types;
  Json result{{"target", target},
              {"shape", json_of(size)},
              {"types", {name_of(types.a), name_of(types.b), name_of(types.c)}},
              {"kernel", e.kernel},
              {"kernel_reason", e.kernel_reason},
              {"blocking", e.blocking},
              {"schedule", e.schedule},
              {"schedule_reason", e.schedule_reason},
              {"workspace_bytes", e.workspace_bytes},
              {"workers", e.timelines.empty() ? 0 : e.timelines.front().workers.size()},
              {"tiles", e.timelines.empty() ? 0 : e.timelines.front().tiles},
              {"tile", json_of(e.tile)}};
  if (const auto& blaze = e.blaze) {
    result["blaze"] = {{"l0_tile", json_of(blaze->tiles.inner)},
                       {"l1_tile", json_of(blaze->tiles.outer)},
                       {"whole_tiles", blaze->whole_tiles},
                       {"split_tiles", blaze->split_tiles},
                       {"slices", blaze->slices},
                       {"slice_depth", blaze->slice_depth},
                       {"pads_rows", blaze->pads_rows}};
  }
  Json& timelines = result["timelines"] = Json::object();
  for (const Timeline& timeline : e.timelines) timelines[timeline.name] = json_of(timeline);
  return result;
}

}  // namespace

void explain_shape(const ExplainArguments& arguments) {
  const Dims sizes = parse_sizes(arguments.shape);
  const TileShape size{sizes[0], sizes[1], sizes[2]};
  PictureFile picture(arguments.svg);
  const Subject subject = subject_of(arguments, size);
  const std::string title = fmt::format(
      "{}x{}x{} (MxNxK), {} x {} -> {}, on {}{}", size.m, size.n, size.k, name_of(subject.types.a),
      name_of(subject.types.b), name_of(subject.types.c), arguments.target,
      subject.explanation.blaze ? ": a model of its schedule, not of its speed or bits" : "");
  picture.draw(subject.explanation, title);
  if (arguments.json) {
    fmt::print("{}\n", json_of(subject, size, arguments.target).dump());
  } else {
    print_text(subject.explanation, title);
  }
}

}  // namespace tilemul::cli
