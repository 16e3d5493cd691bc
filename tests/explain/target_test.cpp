// The tile rules, at compile time. With OVERFLOW_L0C defined, this must fail to compile.
#include "tilemul/target.hpp"

namespace tilemul::test {
namespace {

constexpr TypeTriple halves{Type::f16, Type::f16, Type::f32};
constexpr TypeTriple singles{Type::f32, Type::f32, Type::f32};
constexpr NestedTiles usual{.outer = {256, 256, 128}, .inner = {256, 256, 64}};

constexpr TileRule on_950(TileShape outer, TileShape inner) {
  return check_tiles(ascend950, halves, {outer, inner});
}

static_assert(require_fit<check_tiles(ascend950, halves, usual)>());
#ifdef OVERFLOW_L0C
static_assert(require_fit<check_tiles(atlas_a2, halves, usual)>());
#endif

static_assert(supports(atlas_a2, {Type::f16, Type::f16, Type::f16}));
static_assert(supports(atlas_a2, {Type::bf16, Type::bf16, Type::f32}));
static_assert(supports(atlas_a2, {Type::i8, Type::i8, Type::i32}));
static_assert(!supports(atlas_a2, {Type::f16, Type::bf16, Type::f32}));
static_assert(!supports(atlas_a2, {Type::f16, Type::f16, Type::bf16}));
static_assert(!supports(atlas_a2, {Type::e4m3, Type::e4m3, Type::f32}));
static_assert(supports(ascend950, {Type::e4m3, Type::e5m2, Type::f32}));
static_assert(supports(ascend950, {Type::hif8, Type::hif8, Type::f32}));
static_assert(!supports(ascend950, {Type::hif8, Type::e4m3, Type::f32}));
static_assert(!supports(ascend950, {Type::e4m3, Type::e4m3, Type::f16}));
static_assert(!supports(ascend950, {Type::u8, Type::i8, Type::i32}));
static_assert(check_tiles(ascend950, {Type::f64, Type::f64, Type::f64}, usual) ==
              TileRule::supported_types);

static_assert(on_950({0, 0, 0}, {0, 0, 0}) == TileRule::positive_extents);
static_assert(on_950({16, 16, 16}, {16, 16, 0}) == TileRule::positive_extents);
static_assert(on_950({-16, 16, 16}, {-16, 16, 16}) == TileRule::positive_extents);
static_assert(on_950({24, 16, 16}, {24, 16, 16}) == TileRule::whole_granules);
static_assert(on_950({32, 16, 16}, {16, 16, 16}) == TileRule::equal_faces);
static_assert(on_950({16, 16, 48}, {16, 16, 32}) == TileRule::nested_depths);
static_assert(on_950({16, 16, 16}, {16, 16, 32}) == TileRule::nested_depths);

// Each buffer exactly full, and one granule more.
static_assert(on_950({256, 256, 256}, {256, 256, 128}) == TileRule::none);
static_assert(on_950({256, 256, 272}, {256, 256, 16}) == TileRule::outer_buffer);
static_assert(on_950({256, 16, 144}, {256, 16, 144}) == TileRule::inner_a_buffer);
static_assert(on_950({16, 256, 144}, {16, 256, 144}) == TileRule::inner_b_buffer);
static_assert(on_950({256, 272, 16}, {256, 272, 16}) == TileRule::inner_c_buffer);
static_assert(on_950({1LL << 60, 16, 1LL << 60}, {1LL << 60, 16, 16}) == TileRule::outer_buffer);
static_assert(check_tiles(atlas_a2, halves, usual) == TileRule::inner_c_buffer);
static_assert(check_tiles(ascend950, singles, usual) == TileRule::none);
static_assert(check_tiles(ascend950, singles, {usual.outer, usual.inner, 192}) ==
              TileRule::outer_buffer);
static_assert(check_tiles(ascend950, singles, {usual.outer, usual.inner, 192, 1}) ==
              TileRule::none);
static_assert(check_tiles(ascend950, halves, {usual.outer, usual.inner, 96}) ==
              TileRule::nested_depths);

constexpr Target gpu{.name = "a GPU",
                     .cores = 108,
                     .multiplies = [](TypeTriple types) { return types.a == Type::f16; },
                     .outer_bytes = 164 << 10,
                     .inner_a_bytes = 4 << 10,
                     .inner_b_bytes = 4 << 10,
                     .inner_c_bytes = 16 << 10,
                     .granule = {16, 8, 16},
                     .nests_only_along_k = false};
static_assert(check_tiles(gpu, halves, {{128, 256, 32}, {64, 64, 16}}) == TileRule::none);
static_assert(check_tiles(gpu, halves, {{128, 256, 32}, {64, 24, 16}}) == TileRule::nested_faces);

}  // namespace
}  // namespace tilemul::test
