// The kernels of a tile unit: eight registers of 16 rows of 64 bytes, in which a row of B's packed
// words is a row of a tile. `Tiles` supplies, for registers given by number:
//   configure, release            for this thread
//   zero<C>, load<T>(rows), store<C>(rows)
//   add_byte_products<C, A, B>    32-bit sums += signed bytes of A times unsigned bytes of B
//   add_pair_products<C, A, B>    f32 sums += bf16 of A times bf16 of B, with its own roundings
#pragma once

#include "cpu/kernels/pair_panels.hpp"

namespace tilemul::cpu {

/// `Down` by `Across` tiles of sums, at one place in a job. Rows of A past the job's are read, and
/// their sums dropped.
template <class Simd, class Tiles, AForm Form, int Down, int Across>
class TileBlock {
 public:
  TileBlock(const PanelJob& job, Index row, Index panel)
      : job_(job),
        rows_(std::min(job.rows - row, Down * tile_height)),
        column_bytes_(panel * tile_row_bytes),
        a_(job.a.at(row, 0)),
        b_(job.b + (panel * job.b_panel_stride)),
        ahead_(job.prefetch + (panel * job.prefetch_panel_stride)),
        prefetch_bytes_(row == 0 ? job.prefetch_step * step_unit(Form) : 0),
        addend_(job.addend.data == nullptr ? Rows{} : job.addend.at(row, column_bytes_)),
        out_(job.out.at(row, column_bytes_)) {}

  [[gnu::flatten]] void run() {
    const auto add_floats = [](Vector earlier, Vector chain) { return earlier + chain; };
    for (const Segment& segment : job_.segments) {
      multiply(segment);
      if constexpr (Form == AForm::bf16) {
        add_to_output(sums_, add_floats);
      } else if (job_.b_scales.data == nullptr) {
        compensate(segment, [&](Index r, int p, Bits sum) { sums_[r][p] = Vector(sum); });
        add_to_output(sums_,
                      [](Vector earlier, Vector sum) { return Vector(Bits(earlier) + Bits(sum)); });
      } else {
        scale_into_chains(segment);
        if (segment.ends_chain) add_to_output(chains_, add_floats);
      }
      a_.data += terms_bytes(Form);
      b_ += job_.b_segment_bytes;
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using Whole = VectorOf<std::int32_t, Simd::lanes>;
  using Sums = Vector[Down * tile_height][Across];
  static_assert(sizeof(Vector) == tile_row_bytes);
  /// The registers of A and of B; the sums have the first four.
  static constexpr int first_a = 4;
  static constexpr int first_b = 6;

  template <class Visit>
  static void for_each_tile(const Visit& visit) {
    [&]<int... Tile>(std::integer_sequence<int, Tile...>) {
      (visit.template operator()<Tile, Tile / Across, Tile % Across>(), ...);
    }(std::make_integer_sequence<int, Down * Across>());
  }

  void multiply(const Segment& segment) {
    for_each_tile([]<int C, int, int>() { Tiles::template zero<C>(); });
    for (Index lines = ceil_div(segment.steps(), step_unit(Form)); lines > 0; --lines) {
      for_each_tile([&]<int C, int Row, int Panel>() {
        if constexpr (Panel == 0)
          Tiles::template load<first_a + Row>(a_.at(Row * tile_height, 0).data, a_.stride);
        if constexpr (Row == 0)
          Tiles::template load<first_b + Panel>(b_ + (Panel * job_.b_panel_stride), tile_row_bytes);
        if constexpr (Form == AForm::bf16) {
          Tiles::template add_pair_products<C, first_a + Row, first_b + Panel>();
        } else {
          Tiles::template add_byte_products<C, first_a + Row, first_b + Panel>();
        }
      });
      a_.data += tile_row_bytes;
      b_ += tile_height * tile_row_bytes;
      prefetch_line();
    }
    for_each_tile([&]<int C, int Row, int Panel>() {
      Tiles::template store<C>(reinterpret_cast<std::byte*>(&sums_[Row * tile_height][Panel]),
                               Across * tile_row_bytes);
    });
  }

  void prefetch_line() {
    for (Index at = 0; at < prefetch_bytes_; at += cache_line) {
      for (int p = 0; p < Across; ++p)
        prefetch<Into::l2>(ahead_ + (p * job_.prefetch_panel_stride) + at);
    }
    ahead_ += prefetch_bytes_;
  }

  [[nodiscard]] Vector term(Index row, std::size_t offset) const {
    return Simd::broadcast(a_.at(row, static_cast<Index>(offset)).data);
  }

  [[nodiscard]] Vector parameter(Rows groups, const Segment& segment, int panel) const {
    return Simd::load(groups.at(segment.b_group, column_bytes_ + (panel * tile_row_bytes)).data);
  }

  /// Calls `visit(row, panel, sum)` with the zero points of both operands taken out.
  template <class Visit>
  void compensate(const Segment& segment, const Visit& visit) const {
    const auto whole = [](Vector values) { return Bits(__builtin_convertvector(values, Whole)); };
    for (int p = 0; p < Across; ++p) {
      const auto column_sum = Bits(Simd::load(b_ + (p * job_.b_panel_stride)));
      const Bits zero_point = whole(parameter(job_.b_zero_points, segment, p));
      for (Index r = 0; r < rows_; ++r) {
        visit(r, p,
              Bits(sums_[r][p]) + (Bits(term(r, offsetof(RowTerms, correction))) * column_sum) +
                  (whole(term(r, offsetof(RowTerms, minus_sum))) * zero_point));
      }
    }
  }

  void scale_into_chains(const Segment& segment) {
    compensate(segment, [&](Index r, int p, Bits sum) {
      chains_[r][p] =
          Simd::fma(__builtin_convertvector(Whole(sum), Vector),
                    term(r, offsetof(RowTerms, scale)) * parameter(job_.b_scales, segment, p),
                    chains_are_empty_ ? Vector{} : chains_[r][p]);
    });
    chains_are_empty_ = segment.ends_chain;
  }

  template <class Add>
  void add_to_output(const Sums& sums, const Add& add) {
    const Rows earlier = addend_;
    const Rows out = out_;
    for (Index r = 0; r < rows_; ++r) {
      TILEMUL_UNROLL
      for (int p = 0; p < Across; ++p) {
        const Index at = p * tile_row_bytes;
        Simd::store(out.at(r, at).data, earlier.data == nullptr
                                            ? sums[r][p]
                                            : add(Simd::load(earlier.at(r, at).data), sums[r][p]));
      }
    }
    addend_ = out;
  }

  Sums sums_;
  Sums chains_;
  const PanelJob& job_;
  Index rows_;
  Index column_bytes_;
  Rows a_;
  const std::byte* b_;
  std::intptr_t ahead_;
  Index prefetch_bytes_;
  Rows addend_;
  Rows out_;
  bool chains_are_empty_ = true;
};

/// A `PanelKernel`, for `job.rows`.
template <class Simd, class Tiles, AForm Form>
void multiply_tiles(const PanelJob& job) {
  for (Index panel = 0; panel < job.tiles; panel += 2) {
    for (Index row = 0; row < job.rows; row += 2 * tile_height) {
      const auto run = [&]<int Down>() {
        if (panel + 1 < job.tiles) {
          TileBlock<Simd, Tiles, Form, Down, 2>(job, row, panel).run();
        } else {
          TileBlock<Simd, Tiles, Form, Down, 1>(job, row, panel).run();
        }
      };
      if (row + tile_height < job.rows) {
        run.template operator()<2>();
      } else {
        run.template operator()<1>();
      }
    }
  }
}

template <class Simd, class Tiles>
class TileTable {
  static constexpr TileUnit unit{&Tiles::configure, &Tiles::release};

  /// The costs are the instructions' own rates, with half added for loading and storing tiles.
  template <AForm Form>
  static consteval PanelFamily family(Type type, double multiply_cost) {
    return {.isa = Simd::name,
            .type = type,
            .a_form = Form,
            .b_step_bytes = step_depth * panel_width * size_of(type),
            .multiply_cost = multiply_cost,
            .decode_cost = tile_height * multiply_cost,
            .height = 2 * tile_height,
            .wide_panels = 2,
            .any_rows = &multiply_tiles<Simd, Tiles, Form>,
            .unit = &unit};
  }

  template <Type Of>
  static consteval PanelFamily bytes() {
    constexpr AForm form = AForm::lines_for_bytes;
    PanelFamily result = family<form>(Of, 0.047);
    result.narrow = narrower<Simd, form>();
    result.expand = &Expansion<Simd, ByteDot<Simd, Of>, Product::quads, form>::run;
    result.b_segment_bytes = column_terms_bytes(form);
    result.code_offset = ByteDot<Simd, Of>::code_offset;
    return result;
  }

 public:
  static constexpr std::array families{family<AForm::bf16>(Type::bf16, 0.094), bytes<Type::i8>(),
                                       bytes<Type::u8>()};
};

}  // namespace tilemul::cpu
