// The wideners, which decode packed words once for many rows of A.
#pragma once

#include "cpu/kernels/readers/words.hpp"

namespace tilemul::cpu {

/// A `Widener` of integers into the parts that `Step` takes.
template <class Simd, class Step, class Parts>
class IntegerWidening {
 public:
  static void run(const Widening& job) {
    if (job.target.data == nullptr) {
      widen<false, true>(job);
    } else if (Step::is_crossed || job.segments.column_terms.data != nullptr) {
      widen<true, true>(job);
    } else {
      widen<true, false>(job);
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  static constexpr int vectors = panel_vectors<Simd>;

  template <bool Stores, bool Sums>
  [[gnu::flatten]] static void widen(const Widening& given) {
    const Widening job = given;
    const Segment& last = job.segments.list.back();
    Segment whole{};
    whole.depth = last.first + last.depth;
    for (Index panel = 0; panel < job.panels; ++panel) {
      std::byte* terms = job.segments.column_terms.at(0, panel * word_row_bytes).data;
      for (const Segment segment : Sums ? job.segments.list : std::span(&std::as_const(whole), 1)) {
        const std::byte* from = job.words.at(panel, segment.first * (2 * Parts::bits)).data;
        std::byte* to = job.target.at(panel, segment.first * Index{8 * Step::words}).data;
        // The zeros that pad the last step are moved like any other code.
        const auto padding = static_cast<std::uint32_t>(-segment.depth & (step_depth - 1));
        Bits sums[vectors];
        for (Bits& sum : sums) sum = Bits{} - (padding * static_cast<std::uint32_t>(Parts::offset));
        for (Index k = 0; k < segment.depth; k += step_depth) {
          TILEMUL_EACH (v, vectors)
            step<Stores, Sums>(from + (v * sizeof(Vector)), to + (v * sizeof(Vector)), sums[v]);
          from += panel_width * Parts::bits;
          to += Step::words * word_row_bytes;
        }
        TILEMUL_EACH (v, Sums ? vectors : 0)
          Simd::store(terms + (v * sizeof(Vector)), Vector(sums[v]));
        terms += job.segments.column_terms.stride;
      }
    }
  }

  template <bool Stores, bool Sums>
  static void step(const std::byte* from, std::byte* to, Bits& term) {
    Bits parts[Step::words];
    TILEMUL_EACH (part, Step::words) parts[part] = Parts::get(from, part);
    if constexpr (Sums) term = Step::add_column_term(term, parts);
    if constexpr (requires { Step::arrange(parts); }) Step::arrange(parts);
    TILEMUL_EACH (part, Stores ? Step::words : 0)
      Simd::store(to + (part * word_row_bytes), Vector(parts[part]));
  }
};

/// A `Widener` of any narrow type into panels of f32. No segment starts within a step.
/// It fetches the next chunk of each panel on its way.
template <class Simd, Type Of, bool Scaled>
[[gnu::flatten]] void widen_to_floats(const Widening& given) {
  using Vector = typename Simd::Vector;
  constexpr Index step_bytes = panel_width * traits(Of).bits;
  constexpr Index ahead = chunk_depth / step_depth * step_bytes;
  const Widening job = given;
  for (Index panel = 0; panel < job.panels; ++panel) {
    const std::byte* from = job.words.at(panel, 0).data;
    std::byte* to = job.target.at(panel, 0).data;
    for (const Segment& segment : job.segments.list) {
      const NarrowValues<Simd, Of, panel_vectors<Simd>, Scaled> b(job.segments, segment,
                                                                  panel * panel_width);
      for (Index left = segment.depth; left > 0; left -= step_depth) {
        b.step([&](int v) { return from + (v * sizeof(Vector)); },
               [&](int k, int v, Vector values) {
                 Simd::store(to + (k * word_row_bytes) + (v * sizeof(Vector)), values);
               });
        TILEMUL_EACH (line, step_bytes / cache_line)
          prefetch<Into::l2>(from, ahead + (line * cache_line));
        from += step_bytes;
        to += step_depth * word_row_bytes;
      }
    }
  }
}

}  // namespace tilemul::cpu
