// Compile-time checks for a kernel's author: which types a target multiplies, and whether nested
// tiles fit its buffers.
//
//     constexpr tilemul::TypeTriple types{Type::f16, Type::f16, Type::f32};
//     constexpr tilemul::NestedTiles tiles{.outer = {256, 256, 128}, .inner = {256, 256, 64}};
//     static_assert(tilemul::require_fit<tilemul::check_tiles(tilemul::ascend950, types,
//     tiles)>());
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tilemul/types.hpp"

namespace tilemul {

struct TypeTriple {
  Type a;
  Type b;
  Type c;
};

struct TileShape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// An outer tile is loaded into a larger buffer, and multiplied one inner tile at a time.
struct NestedTiles {
  TileShape outer;
  TileShape inner;
  /// The outer tile's depth in B, if it is not that in A.
  std::optional<std::int64_t> outer_b_depth = std::nullopt;
  /// How many outer tiles are held at once.
  int buffers = 2;
};

/// A processor, as far as tiles care. Describe your own like the two below.
struct Target {
  std::string_view name;
  int cores;
  bool (*multiplies)(TypeTriple types);
  /// For the outer tiles of A and B together: Ascend's L1, a GPU's shared memory, a CPU's L2.
  std::int64_t outer_bytes;
  /// For one inner tile of each: Ascend's L0A, L0B and L0C, or registers.
  std::int64_t inner_a_bytes;
  std::int64_t inner_b_bytes;
  std::int64_t inner_c_bytes;
  /// Every extent is a multiple of this one's.
  TileShape granule;
  /// Whether the outer M and N must equal the inner ones, and not just be multiples of them.
  bool nests_only_along_k;
};

namespace detail {

constexpr bool atlas_a2_multiplies(TypeTriple types) {
  if (types.a != types.b) return false;
  if (types.a == Type::i8) return types.c == Type::i32;
  const bool is_float = types.a == Type::f32 || types.a == Type::f16 || types.a == Type::bf16;
  return is_float && (types.c == types.a || types.c == Type::f32);
}

constexpr bool ascend950_multiplies(TypeTriple types) {
  const auto is_fp8 = [](Type type) { return type == Type::e4m3 || type == Type::e5m2; };
  const bool narrow =
      (is_fp8(types.a) && is_fp8(types.b)) || (types.a == Type::hif8 && types.b == Type::hif8);
  return narrow ? types.c == Type::f32 : atlas_a2_multiplies(types);
}

/// In floating point, where no extent can overflow.
constexpr double bytes_of(Type type, std::int64_t rows, std::int64_t columns) {
  double size = 1;
  if (type == Type::f64) size = 8;
  if (type == Type::f32 || type == Type::i32) size = 4;
  if (type == Type::f16 || type == Type::bf16) size = 2;
  if (type == Type::e2m1 || type == Type::i4 || type == Type::u4) size = 0.5;
  return size * static_cast<double>(rows) * static_cast<double>(columns);
}

}  // namespace detail

inline constexpr Target ascend950{.name = "ascend950",
                                  .cores = 32,
                                  .multiplies = detail::ascend950_multiplies,
                                  .outer_bytes = 512 << 10,
                                  .inner_a_bytes = 64 << 10,
                                  .inner_b_bytes = 64 << 10,
                                  .inner_c_bytes = 256 << 10,
                                  .granule = {16, 16, 16},
                                  .nests_only_along_k = true};

/// Its models have 20 or 24 cores.
inline constexpr Target atlas_a2{.name = "atlas-a2",
                                 .cores = 24,
                                 .multiplies = detail::atlas_a2_multiplies,
                                 .outer_bytes = 512 << 10,
                                 .inner_a_bytes = 64 << 10,
                                 .inner_b_bytes = 64 << 10,
                                 .inner_c_bytes = 128 << 10,
                                 .granule = {16, 16, 16},
                                 .nests_only_along_k = true};

constexpr bool supports(const Target& target, TypeTriple types) { return target.multiplies(types); }

// A macro, because static_assert takes only a literal and `message_of` must say the same.
#define TILEMUL_TILE_RULES(RULE)                                                                \
  RULE(supported_types, "the target does not multiply these types of A, B and C")               \
  RULE(positive_extents, "every extent, and the number of buffers, must be at least 1")         \
  RULE(whole_granules, "every extent must be a multiple of the target's granule")               \
  RULE(equal_faces, "on this target the outer tile's M and N must equal the inner tile's")      \
  RULE(nested_faces, "the outer tile's M and N must be multiples of the inner tile's")          \
  RULE(nested_depths, "the outer tile's depth in A and in B must be a multiple of the inner K") \
  RULE(outer_buffer,                                                                            \
       "the outer tiles of A and B, times the buffers, overflow the outer buffer (L1)")         \
  RULE(inner_a_buffer, "the inner tile of A overflows its buffer (L0A)")                        \
  RULE(inner_b_buffer, "the inner tile of B overflows its buffer (L0B)")                        \
  RULE(inner_c_buffer, "the inner tile's sums overflow their buffer (L0C)")

/// The first rule that is broken.
enum class TileRule : std::uint8_t {
  none,
#define TILEMUL_ENUMERATOR(name, message) name,
  TILEMUL_TILE_RULES(TILEMUL_ENUMERATOR)
#undef TILEMUL_ENUMERATOR
};

constexpr std::string_view message_of(TileRule broken) {
#define TILEMUL_MESSAGE(name, message) \
  if (broken == TileRule::name) return #name ": " message;
  TILEMUL_TILE_RULES(TILEMUL_MESSAGE)
#undef TILEMUL_MESSAGE
  return "the tiles fit";
}

/// True, or a compile error with the broken rule's message.
template <TileRule Broken>
constexpr bool require_fit() {
#define TILEMUL_ASSERTION(name, message) \
  static_assert(Broken != TileRule::name, #name ": " message);
  TILEMUL_TILE_RULES(TILEMUL_ASSERTION)
#undef TILEMUL_ASSERTION
  return true;
}

#undef TILEMUL_TILE_RULES

/// What tiles take of each of a target's buffers. Sums are 32 bits wide, or 64 for f64 operands.
struct TileBytes {
  double outer;
  double inner_a;
  double inner_b;
  double inner_c;
};

constexpr TileBytes bytes_needed(TypeTriple types, const NestedTiles& tiles) {
  using detail::bytes_of;
  const TileShape& outer = tiles.outer;
  const TileShape& inner = tiles.inner;
  const Type sums = types.a == Type::f64 || types.b == Type::f64 ? Type::f64 : Type::f32;
  return {tiles.buffers * (bytes_of(types.a, outer.m, outer.k) +
                           bytes_of(types.b, outer.n, tiles.outer_b_depth.value_or(outer.k))),
          bytes_of(types.a, inner.m, inner.k), bytes_of(types.b, inner.n, inner.k),
          bytes_of(sums, inner.m, inner.n)};
}

constexpr TileRule check_tiles(const Target& target, TypeTriple types, const NestedTiles& tiles) {
  const TileShape& outer = tiles.outer;
  const TileShape& inner = tiles.inner;
  const TileShape outer_b{outer.m, outer.n, tiles.outer_b_depth.value_or(outer.k)};
  const auto is_positive = [](const TileShape& tile) {
    return tile.m > 0 && tile.n > 0 && tile.k > 0;
  };
  const auto is_whole = [&](const TileShape& tile) {
    const TileShape& unit = target.granule;
    return tile.m % unit.m == 0 && tile.n % unit.n == 0 && tile.k % unit.k == 0;
  };
  const auto overflows = [](double needed, std::int64_t size) {
    return needed > static_cast<double>(size);
  };
  const TileBytes needed = bytes_needed(types, tiles);

  if (!supports(target, types)) return TileRule::supported_types;
  if (!is_positive(outer) || !is_positive(outer_b) || !is_positive(inner) ||
      !is_positive(target.granule) || tiles.buffers < 1) {
    return TileRule::positive_extents;
  }
  if (!is_whole(outer) || !is_whole(outer_b) || !is_whole(inner)) return TileRule::whole_granules;
  if (target.nests_only_along_k && (outer.m != inner.m || outer.n != inner.n))
    return TileRule::equal_faces;
  if (outer.m % inner.m != 0 || outer.n % inner.n != 0) return TileRule::nested_faces;
  if (outer.k % inner.k != 0 || outer_b.k % inner.k != 0) return TileRule::nested_depths;
  if (overflows(needed.outer, target.outer_bytes)) return TileRule::outer_buffer;
  if (overflows(needed.inner_a, target.inner_a_bytes)) return TileRule::inner_a_buffer;
  if (overflows(needed.inner_b, target.inner_b_bytes)) return TileRule::inner_b_buffer;
  if (overflows(needed.inner_c, target.inner_c_bytes)) return TileRule::inner_c_buffer;
  return TileRule::none;
}

}  // namespace tilemul
