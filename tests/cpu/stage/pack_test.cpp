// Packing a block into words, and transposing codes, against the layouts' definitions.
#include "cpu/stage/pack.hpp"

#include "base/bytes.hpp"
#include "cpu/kernels/packing.hpp"
#include "cpu/machine/machine.hpp"
#include "cpu/stage/repack.hpp"
#include "support/draw.hpp"

namespace tilemul::test {
namespace {

std::uint32_t code_at(const ConstView& matrix, Index row, Index column) {
  const Place place = matrix_of(matrix).place(row, column);
  const std::byte* const at = static_cast<const std::byte*>(matrix.data()) + place.byte;
  const int bits = traits(matrix.type()).bits;
  return bits == 16 ? read<std::uint16_t>(at)
                    : (read<std::uint8_t>(at) >> place.shift) & ((1U << bits) - 1);
}

TEST(Pack, AWordHoldsConsecutiveKOfOneColumnAndZerosBeyondTheBlock) {
  EXPECT_TRUE(for_random_products(30, [](Random& random) -> std::string {
    const Type type = one_of(random, {Type::i4, Type::u8, Type::bf16});
    const Range rows = Range{0, between(random, 9, 90)}.slice(one_of<Index>(random, {0, 8}), 90);
    const Range columns = Range{0, between(random, 17, 70)}.slice(between(random, 0, 2) * 8, 70);
    const Tensor plain = any_tensor(random, type, {rows.end, columns.end});
    Drawer drawer(random);
    const ConstView source = drawer.in_any_layout(plain);

    const Index depth = traits(type).interleave;
    const Index words = ceil_div(rows.size(), depth);
    const Index width = round_up(columns.size(), panel_width);
    const Tensor packed(Type::i32, {width / panel_width, words, panel_width});
    const cpu::Rows panels{static_cast<std::byte*>(packed.view().data()),
                           words * cpu::word_row_bytes};
    cpu::pack_words(static_cast<const std::byte*>(source.data()), matrix_of(source), rows, columns,
                    panels);

    const Tensor expected = packed.clone().fill([&](Index at) {
      const Index column =
          columns.begin + (at / panel_width / words * panel_width) + (at % panel_width);
      const Range ks = rows.slice(rows.begin + (at / panel_width % words * depth), depth);
      std::uint32_t word = 0;
      for (Index k = ks.begin; k < ks.end && column < columns.end; ++k)
        word |= code_at(plain, k, column) << ((k - ks.begin) * traits(type).bits);
      return static_cast<std::int32_t>(word);
    });
    const std::string difference = packed.difference_from(expected);
    return difference.empty() ? "" : difference + describe_view(source);
  }));
}

TEST(Pack, TransposedCodesKeepTheirValues) {
  EXPECT_TRUE(for_random_products(10, [](Random& random) -> std::string {
    const Type type = one_of(random, {Type::u8, Type::bf16});
    const Dims shape{between(random, 1, one_of(random, {5, 90})), between(random, 1, 300)};
    const Tensor source = Tensor(type, shape, column_major(type, shape)).randomize(random);
    const Index stride = round_up(shape[1] * size_of(type), cpu::cache_line);
    const Tensor room(Type::u8, {shape[0], stride});
    cpu::transpose_codes(
        *cpu::machine().isa->f32.passes,
        cpu::source_of(static_cast<const std::byte*>(source.view().data()), matrix_of(source)),
        {0, shape[0]}, {0, shape[1]}, {static_cast<std::byte*>(room.view().data()), stride});
    const ConstView rows(room.view().data(), type, shape, ByteStrides({stride, size_of(type)}));
    return values_of(rows) == source.values() ? "" : describe_view(source);
  }));
}

}  // namespace
}  // namespace tilemul::test
