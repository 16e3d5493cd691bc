// Blocking. Each way of treating B is one function, and `choose_blocking` takes the first that
// fits.
#include "cpu/blocking.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "cpu/epilogue.hpp"
#include "cpu/tune.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// The widest register tile that takes all the rows at once, or else the main one.
Index vectors_for(const Family& family, const KernelSet& set, Index rows, bool in_panels) {
  const Index narrowest =
      in_panels ? std::max(set.tile_vectors, panel_width / set.lanes) : set.tile_vectors;
  for (Index vectors = max_tile_vectors; vectors > narrowest; --vectors) {
    if (family.height(vectors) >= rows && (!in_panels || vectors % narrowest == 0)) return vectors;
  }
  return family.height(narrowest) > 0 || in_panels ? narrowest : 1;
}

class Chooser {
 public:
  Chooser(const Problem& problem, const KernelSet& set, const Caches& caches)
      : p_(problem),
        set_(set),
        caches_(caches),
        element_(set.element()),
        b_encoding_(encoding_of(problem.b.type, problem.precision)) {}

  [[nodiscard]] std::optional<Blocking> stream_panels() const {
    if (p_.b.layout != Layout::column_panels) return std::nullopt;
    const bool paired = traits(p_.b.type).interleave == 2;
    const Family* family = set_.find(paired ? Access::pairs : Access::rows, b_encoding_);
    if (family == nullptr || p_.m > tune("PANEL_M", 16)) return std::nullopt;
    Blocking blocking = in_place(*family, vectors_for(*family, set_, p_.m, true));
    if (family->height(blocking.vectors) == 0) return std::nullopt;
    const bool one_pass = p_.m <= family->height(blocking.vectors);
    blocking.depth_first = true;
    blocking.columns = blocking.vectors * set_.lanes * tune("PC", 1);
    blocking.depth = tune("PD", one_pass ? span_depth : 2 * chunk_depth);
    blocking.prefetch_b = tune("PFB", !one_pass);
    return with_small_a(blocking);
  }

  [[nodiscard]] std::optional<Blocking> stream_columns(Determinism determinism) const {
    if (!p_.b.columns_contiguous() || (p_.b.rows_contiguous() && p_.n > 1)) return std::nullopt;
    const Family* family = set_.find(Access::columns, b_encoding_);
    const Family* dot = set_.find(Access::dot, b_encoding_);
    if (determinism == Determinism::repeatable && dot != nullptr && p_.m <= dot->height(1) &&
        p_.k >= 8 * set_.lanes) {
      family = dot;
    }
    if (family == nullptr || p_.m > family->height(1)) return std::nullopt;
    Blocking blocking = in_place(*family, vectors_for(*family, set_, p_.m, false));
    blocking.depth_first = true;
    blocking.columns = 256;
    blocking.depth = span_depth;
    return with_small_a(blocking);
  }

  [[nodiscard]] std::optional<Blocking> sweep_rows() const {
    const Family* family = set_.find(Access::rows, b_encoding_);
    if (!p_.b.rows_contiguous() || family == nullptr) return std::nullopt;
    if (p_.m > tune("SWEEP_M", 24) || p_.n * size_of(p_.b.type) < 512) return std::nullopt;
    Blocking blocking = in_place(*family, vectors_for(*family, set_, p_.m, false));
    blocking.depth = tune("SD", 8);
    blocking.columns = tune("SC", 256);
    blocking.tile_columns = round_up(caches_.l2 / tune("ST", 4) / (p_.m * element_), 64);
    blocking.prefetch_b = tune("PFB", 1);
    return with_small_a(blocking);
  }

  [[nodiscard]] std::optional<Blocking> narrow_rows() const {
    if (!p_.b.rows_contiguous() || b_encoding_ != set_.native()) return std::nullopt;
    if (std::abs(p_.b.row_stride) > tune("NARROW", 256)) return std::nullopt;
    Blocking blocking = staged();
    blocking.b = Supply::in_place;
    blocking.vectors = vectors_for(*blocking.family, set_, p_.m, false);
    return blocking;
  }

  [[nodiscard]] Blocking staged() const {
    Blocking blocking = in_place(set_.families.front(), set_.tile_vectors);
    const Index depth = std::clamp<Index>(p_.k, 1, chunk_depth);
    blocking.b = Supply::staged;
    blocking.depth = tune("BD", chunk_depth);
    blocking.columns =
        tune("BC", std::max<Index>(round_down(caches_.l2 / 2 / (depth * element_), 64), 64));
    blocking.rows = tune("BR", set_.tile_rows);
    blocking.tile_columns = tune("TC", blocking.columns);
    blocking.tile_rows = tune("TR", 1024);
    blocking.prefetch_a = tune("PFA", 1);
    blocking.prefetch_b = tune("PFB", 1);
    blocking.a = Supply(tune("SA", !a_is_native()));
    return blocking;
  }

  [[nodiscard]] Blocking in_place(const Family& family, Index vectors) const {
    return {.family = &family,
            .vectors = vectors,
            .a = Supply::in_place,
            .b = Supply::in_place,
            .rows = p_.m,
            .columns = p_.n,
            .depth = span_depth,
            .depth_first = false,
            .prefetch_a = false,
            .prefetch_b = false,
            .tile_rows = p_.m,
            .tile_columns = 4096};
  }

  [[nodiscard]] bool a_is_native() const {
    return p_.a.layout == Layout::strided && encoding_of(p_.a.type, p_.precision) == set_.native();
  }

 private:
  [[nodiscard]] Blocking with_small_a(Blocking blocking) const {
    if (!a_is_native() || !p_.a.rows_contiguous() || tune("SA", 0)) {
      const bool fits = p_.batch == 1 && p_.m * p_.k * element_ <= 16 * mebibyte;
      blocking.a = fits ? Supply::shared : Supply::staged;
      if (!fits) blocking.depth_first = false;
    }
    return blocking;
  }

  const Problem& p_;
  const KernelSet& set_;
  const Caches& caches_;
  Index element_;
  Encoding b_encoding_;
};

}  // namespace

Blocking choose_blocking(const Problem& problem, const KernelSet& set, const Caches& caches,
                         Determinism determinism) {
  const Chooser chooser(problem, set, caches);
  if (problem.k == 0) {
    Blocking blocking = chooser.staged();
    blocking.a = blocking.b = Supply::in_place;
    return blocking;
  }
  if (const auto blocking = chooser.stream_panels()) return *blocking;
  if (const auto blocking = chooser.stream_columns(determinism)) return *blocking;
  if (const auto blocking = chooser.sweep_rows()) return *blocking;
  if (const auto blocking = chooser.narrow_rows()) return *blocking;
  return chooser.staged();
}

Blocking whole_in_place(const Problem& problem, const KernelSet& set, const Caches& caches) {
  const Chooser chooser(problem, set, caches);
  const Family& family = set.families.front();
  Blocking blocking = chooser.in_place(family, vectors_for(family, set, problem.m, false));
  const bool fits = problem.k <= chunk_depth && problem.n <= 1024 &&
                    problem.k * std::abs(problem.b.row_stride) <= caches.l1 * tune("WHOLE", 1);
  if (!fits || !chooser.a_is_native() || !problem.b.rows_contiguous() ||
      encoding_of(problem.b.type, problem.precision) != set.native() || !stores_directly(problem)) {
    blocking.family = nullptr;
  }
  return blocking;
}

ColumnLayout columns_in_place(const MatrixLayout& b) {
  if (b.layout == Layout::strided) return {b.column_stride, 0, panel_width * b.column_stride};
  return {size_of(b.type) * traits(b.type).interleave, panel_width, b.column_stride};
}

}  // namespace tilemul::cpu
