// Drawing a map of bad tiles, and timelines side by side.
#include "pictures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "base/arithmetic.hpp"
#include "io/file_format.hpp"

namespace tilemul::cli {
namespace {

constexpr std::string_view pale = "#e9edf1";
constexpr double margin = 56;
constexpr double line_height = 18;

struct Box {
  double x;
  double y;
  double width;
  double height;
};

std::string escaped(std::string_view words) {
  std::string xml;
  for (const char letter : words) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    xml += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return xml;
}

class Canvas {
 public:
  void fill(const Box& box, std::string_view colour, std::string_view tip = "") {
    add(R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}")", box.x, box.y,
        box.width, box.height, colour);
    add("{}\n", tip.empty() ? "/>" : fmt::format("><title>{}</title></rect>", escaped(tip)));
  }

  void ring(double x, double y) {
    add(R"(<circle cx="{:.2f}" cy="{:.2f}" r="5" fill="none" stroke="black" stroke-width="1.5"/>{})",
        x, y, '\n');
  }

  void label(double x, double y, std::string_view words, std::string_view style = "") {
    add(R"(<text x="{:.2f}" y="{:.2f}" {}>{}</text>{})", x, y, style, escaped(words), '\n');
  }

  /// Returns the y of the line after the last.
  double paragraph(double y, double width, std::string_view words, std::string_view style = "") {
    // A generous width for a character of this font.
    const auto room = static_cast<std::size_t>(width / 6.8);
    for (; !words.empty(); y += line_height) {
      const std::size_t cut =
          words.size() <= room ? words.size() : std::min(words.rfind(' ', room), room);
      label(margin, y, words.substr(0, cut), style);
      words.remove_prefix(std::min(cut + 1, words.size()));
    }
    return y;
  }

  [[nodiscard]] std::string finish(double width, double height) const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" )"
        R"(font-family="sans-serif" font-size="12">{3}<rect width="100%" height="100%" fill="white"/>{3}{2}</svg>{3})",
        width, height, body_, '\n');
  }

 private:
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(body_), format, std::forward<Arguments>(arguments)...);
  }

  std::string body_;
};

constexpr std::string_view bold = R"(font-weight="bold")";
constexpr std::string_view right = R"(text-anchor="end")";
constexpr std::string_view centred = R"(text-anchor="middle")";

/// The smallest power of two of items that spans `pixels`.
Index step_for(double item_size, double pixels) {
  Index step = 1;
  while (real(step) * item_size < pixels) step *= 2;
  return step;
}

void draw_tiles(Canvas& canvas, const CheckReport& report, const Box& area) {
  const TileMap& map = report.map;
  const double across = area.width / real(map.columns);
  const double down = area.height / real(map.rows);
  const double tile_width = real(std::min(map.tile.columns, map.columns)) * across;
  const double tile_height = real(std::min(map.tile.rows, map.rows)) * down;
  const double gap = std::min(tile_width, tile_height) >= 5 ? 1 : 0;
  if (gap == 0) canvas.fill(area, pale);
  for (Index tile = 0; tile < std::ssize(map.bad); ++tile) {
    const Range rows =
        Range{0, map.rows}.slice(tile / map.tiles_across * map.tile.rows, map.tile.rows);
    const Range columns =
        Range{0, map.columns}.slice(tile % map.tiles_across * map.tile.columns, map.tile.columns);
    const Box box{area.x + (real(columns.begin) * across), area.y + (real(rows.begin) * down),
                  std::max((real(columns.size()) * across) - gap, 1.5),
                  std::max((real(rows.size()) * down) - gap, 1.5)};
    const Index size = rows.size() * columns.size() * (report.elements / (map.rows * map.columns));
    if (const Index bad = map.bad[tile]; bad > 0) {
      canvas.fill(box, 2 * bad > size ? "#c62828" : "#f2a33c",
                  fmt::format("rows {} to {}, columns {} to {}: {} of {} bad", rows.begin,
                              rows.end - 1, columns.begin, columns.end - 1, bad, size));
    } else if (gap > 0) {
      canvas.fill(box, pale);
    }
  }
  for (Index tile = 0; tile < map.tiles_down; tile += step_for(tile_height, 24)) {
    canvas.label(area.x - 6, area.y + (real(tile) * tile_height) + 10,
                 fmt::to_string(tile * map.tile.rows), right);
  }
  for (Index tile = 0; tile < map.tiles_across; tile += step_for(tile_width, 48)) {
    canvas.label(area.x + (real(tile) * tile_width), area.y - 6,
                 fmt::to_string(tile * map.tile.columns));
  }
  if (report.passed() || !report.worst) return;
  // A vector's index has no axis for its single row or column.
  const Dims& index = report.worst->index;
  const Index last = index.rank() > 0 ? index[index.rank() - 1] : 0;
  const Index column = map.columns > 1 ? last : 0;
  Index row = index.rank() > 1 && map.rows > 1 ? index[index.rank() - 2] : 0;
  if (map.columns == 1 && last > 0 && map.rows > 1) row = last;
  canvas.ring(area.x + ((real(column) + 0.5) * across), area.y + ((real(row) + 0.5) * down));
}

std::string map_picture(const CheckReport& report) {
  constexpr double side = 640;
  Canvas canvas;
  double y = 28;
  const std::string summary = report.summary();
  const std::string_view lines = std::string_view(summary).substr(0, summary.find("'.'"));
  for (std::size_t at = 0; at < lines.size(); at = lines.find('\n', at) + 1) {
    y = canvas.paragraph(y, side, lines.substr(at, lines.find('\n', at) - at), at == 0 ? bold : "");
  }
  if (report.elements == 0) return canvas.finish(side + (2 * margin), y);
  // In proportion, but never too thin to see.
  const double ratio = real(report.map.rows) / real(report.map.columns);
  const Box area{margin, y + 20, std::clamp(side / ratio, 48.0, side),
                 std::clamp(side * ratio, 48.0, side)};
  draw_tiles(canvas, report, area);
  y = area.y + area.height + 24;
  double x = margin;
  for (const auto& [colour, meaning] :
       {std::pair{pale, "good"}, {"#f2a33c", "some bad"}, {"#c62828", "mostly bad"}}) {
    canvas.fill({x, y - 10, 12, 12}, colour);
    canvas.label(x + 18, y, meaning);
    x += 110;
  }
  canvas.ring(x + 6, y - 4);
  canvas.label(x + 18, y, "worst element");
  return canvas.finish(side + (2 * margin), y + 20);
}

/// `box` is the whole stint. Whole tiles are blue, and the parts of a shared one have its own
/// colour.
void draw_stint(Canvas& canvas, const Stint& stint, Index depth, const Box& box) {
  constexpr std::array shared{"#e8871e", "#3a9d5d", "#d1495b", "#e3b505", "#8e5ea2"};
  const bool whole = stint.k_end - stint.k_begin == depth;
  const Index pieces = box.width / real(stint.tiles) >= 6 ? stint.tiles : 1;
  const double width = box.width / real(pieces);
  for (Index piece = 0; piece < pieces; ++piece) {
    const Index tile = stint.first_tile + (piece * stint.tile_step);
    const Box part{box.x + (real(piece) * width), box.y, width > 3 ? width - 1 : width, box.height};
    const bool merged = pieces < stint.tiles;
    canvas.fill(part, whole ? "#5b8fc7" : shared[static_cast<std::size_t>(tile) % shared.size()],
                merged ? fmt::format("{} whole tiles", stint.tiles)
                       : fmt::format("tile {}, k {} to {}", tile, stint.k_begin, stint.k_end - 1));
    const std::string name = merged ? fmt::format("{} tiles", stint.tiles) : fmt::to_string(tile);
    if (box.height >= 11 && width >= 8 + (6 * real(std::ssize(name)))) {
      canvas.label(part.x + (width / 2), box.y + (box.height / 2) + 3.5, name,
                   R"(text-anchor="middle" font-size="10" fill="white")");
    }
  }
}

void draw_timeline(Canvas& canvas, const Timeline& timeline, double longest, const Box& area) {
  const double pitch = area.height / real(std::ssize(timeline.workers));
  const double height = pitch >= 4 ? pitch - 1 : pitch;
  const double scale = area.width / longest;
  canvas.fill({area.x, area.y, timeline.duration() * scale, area.height}, pale);
  double y = area.y;
  for (const std::vector<Stint>& stints : timeline.workers) {
    double x = area.x;
    for (const Stint& stint : stints) {
      const double width = timeline.time_of(stint) * scale;
      draw_stint(canvas, stint, timeline.depth, {x, y, width, height});
      x += width;
    }
    y += pitch;
  }
  const double end = area.x + (timeline.duration() * scale);
  canvas.fill({end - 0.5, area.y - 3, 1, area.height + 8}, "black");
  canvas.label(std::max(end, area.x + 14), y + 18, fmt::format("{:.3g}", timeline.duration()),
               centred);
}

std::string timelines_picture(const Explanation& explanation, const std::string& title) {
  constexpr double panel = 240;
  constexpr double gap = 36;
  const std::vector<Timeline>& timelines = explanation.timelines;
  const double width = (std::max(real(std::ssize(timelines)), 1.0) * (panel + gap)) - gap;
  Canvas canvas;
  double y = canvas.paragraph(28, width, title, bold);
  if (timelines.empty()) return canvas.finish(width + (2 * margin), y);
  const TileShape& tile = explanation.tile;
  y = canvas.paragraph(
      y, width,
      fmt::format(
          "Tiles: {} of {}x{}. One row for each worker; time runs to the right, in whole tiles.",
          timelines.front().tiles, tile.m, tile.n));
  y = canvas.paragraph(
      y, width, "Blue is a whole tile, other colours are parts of shared tiles, and grey is idle.");

  const Index workers = std::ssize(timelines.front().workers);
  const double pitch = std::clamp(520 / real(workers), 1.0, 24.0);
  const double longest = std::ranges::max(timelines, {}, &Timeline::duration).duration();
  Box area{margin, y + 44, panel, pitch * real(workers)};
  for (Index worker = 0; worker < workers; worker += step_for(pitch, 15)) {
    canvas.label(margin - 8, area.y + ((real(worker) + 0.5) * pitch) + 4, fmt::to_string(worker),
                 right);
  }
  for (const Timeline& timeline : timelines) {
    canvas.label(area.x, y + 14, timeline.name, bold);
    canvas.label(area.x, y + 32,
                 fmt::format("{:.1f}% busy, {} partial sums", 100 * timeline.utilisation(),
                             timeline.partial_sums()));
    draw_timeline(canvas, timeline, longest, area);
    area.x += panel + gap;
  }
  return canvas.finish(width + (2 * margin), area.y + area.height + 36);
}

}  // namespace

PictureFile::PictureFile(const std::optional<std::string>& path) : path_(path.value_or("")) {
  if (!path) return;
  naming(path_, [&] {
    io::require_fit_for(io::Format::svg, path_);
    file_.emplace(path_);
  });
}

void PictureFile::draw(const CheckReport& report) {
  if (file_) write(map_picture(report));
}

void PictureFile::draw(const Explanation& explanation, const std::string& title) {
  if (file_) write(timelines_picture(explanation, title));
}

void PictureFile::write(const std::string& svg) {
  naming(path_, [&] {
    file_.value().write(std::string_view(svg));
    file_.value().commit();
  });
}

}  // namespace tilemul::cli
