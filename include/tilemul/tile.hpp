// Tile kernels: one source that runs on the CPU's vectors and, under nvcc, on tensor cores. It
// needs no library.
//
//     auto sums = zeros<float, 16, 16>();
//     for (Index k = 0; k < a.columns; k += 16)
//       mma(load<Role::a, 16, 16>(a, at.row, k), load<Role::b, 16, 16>(b, k, at.column), sums);
//     store(c, at.row, at.column, sums);
//
// On CUDA the 32 lanes of a warp run a kernel together, and each holds a part of every tile.
#pragma once

#include "tilemul/tile/launch.hpp"

#ifdef __CUDA_ARCH__
#include "tilemul/tile/cuda.hpp"
#define TILEMUL_EACH_HELD _Pragma("unroll")
#define TILEMUL_VERB TILEMUL_ANYWHERE __forceinline__
#else
#ifdef __NVCC__
// It passes the pragmas for unrolling on to the host's compiler, but first warns of them.
#pragma nv_diagnostic push
#pragma nv_diag_suppress unrecognized_gcc_pragma
#endif
#include "tilemul/tile/cpu.hpp"
#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
#define TILEMUL_EACH_HELD
#define TILEMUL_VERB [[gnu::always_inline]] TILEMUL_ANYWHERE inline
#endif

namespace tilemul::tile::inline TILEMUL_TILE_TARGET {

/// `Rows` x `Columns` elements, in whatever order the device multiplies fastest.
template <Role Of, class Element, int Rows, int Columns>
struct Tile {
  static_assert(Rows > 0 && Columns > 0, "a tile has at least one row and one column");
  static_assert(Of != Role::sums || OneOf<Element, float, std::int32_t>,
                "sums are float, or std::int32_t for integers");
  static_assert(Of == Role::sums || Half<Element> || Byte<Element> || Float8<Element> ||
                    OneOf<Element, Tf32, float>,
                "an operand is Float16, BFloat16, Tf32, E4m3, E5m2, int8_t, uint8_t or float");

  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  /// Not part of the interface.
  Storage<Of, Element, Rows, Columns> storage;
};

/// Sets every element, rounding `value` to the tile's type.
template <Role Of, class Element, int Rows, int Columns>
TILEMUL_VERB void fill(Tile<Of, Element, Rows, Columns>& tile, ValueOf<Element> value) {
  TILEMUL_EACH_HELD
  for (int index = 0; index < decltype(tile.storage)::held; ++index) tile.storage.set(index, value);
}

template <class Element, int Rows, int Columns, Role Of = Role::sums>
TILEMUL_VERB Tile<Of, Element, Rows, Columns> zeros() {
  Tile<Of, Element, Rows, Columns> tile;
  fill(tile, 0);
  return tile;
}

/// The element type that a matrix of T is loaded as, if `As` is void.
template <Role Of, class As, class T>
using Loaded = std::conditional_t<
    std::is_void_v<As>,
    std::conditional_t<Of == Role::sums, ValueOf<std::remove_const_t<T>>, std::remove_const_t<T>>,
    As>;

/// The tile whose first element is at `row` and `column`. What lies outside the matrix is zero.
/// Sums are widened to 32 bits, and floats may be loaded `As` a `Tf32` operand.
template <Role Of, int Rows, int Columns, class As = void, class T>
TILEMUL_VERB Tile<Of, Loaded<Of, As, T>, Rows, Columns> load(const Matrix<T>& matrix, Index row,
                                                             Index column) {
  using Element = Loaded<Of, As, T>;
  static_assert(std::is_same_v<Element, Loaded<Of, void, T>> ||
                    (std::is_same_v<Element, Tf32> && std::is_same_v<const T, const float>),
                "a tile has its matrix's type, except that float may be loaded as Tf32");
  Tile<Of, Element, Rows, Columns> tile;
  auto& storage = tile.storage;
  using Held = decltype(tile.storage);
  if (storage.load_whole(matrix, row, column)) return tile;
  TILEMUL_EACH_HELD
  for (int index = 0; index < Held::held; ++index) {
    const Index r = row + Held::row_of(index);
    const Index c = column + Held::column_of(index);
    storage.set(index, matrix.holds(r, c) ? value_of(*matrix.at(r, c)) : 0);
  }
  return tile;
}

/// sums += a * b. Products are exact or as good as f32's; the order of their sum is the device's.
template <class A, class B, class Sum, Role Left, Role Right, Role Out, int ARows, int ADepth,
          int BDepth, int BColumns, int Rows, int Columns>
TILEMUL_VERB void mma(const Tile<Left, A, ARows, ADepth>& a,
                      const Tile<Right, B, BDepth, BColumns>& b,
                      Tile<Out, Sum, Rows, Columns>& sums) {
  constexpr bool roles = Left == Role::a && Right == Role::b && Out == Role::sums;
  constexpr bool shapes = ARows == Rows && ADepth == BDepth && BColumns == Columns;
  constexpr bool types = std::is_same_v<ValueOf<A>, Sum> && std::is_same_v<ValueOf<B>, Sum>;
  static_assert(roles, "mma takes tiles of the roles a, b and sums, in that order");
  static_assert(shapes, "mma takes tiles of M x K, K x N and M x N");
  static_assert(types, "mma sums two floats in float, or two integers in std::int32_t");
  if constexpr (roles && shapes && types) sums.storage.add_product(a.storage, b.storage);
}

/// `function` of the corresponding elements of some tiles of one role and shape, each as a float or
/// an `int32_t`. Sums get the type that it returns; an operand is rounded to its own again.
/// It also meets the zeros that stand for what lay outside a matrix.
template <class Function, Role Of, class Element, int Rows, int Columns, class... Others>
TILEMUL_VERB auto map(const Function& function, const Tile<Of, Element, Rows, Columns>& tile,
                      const Tile<Of, Others, Rows, Columns>&... others) {
  static_assert(Of == Role::sums || (std::is_same_v<Others, Element> && ...),
                "operands are mapped together only if they have one type");
  using Returned = decltype(function(tile.storage.get(0), others.storage.get(0)...));
  using Result = std::conditional_t<Of == Role::sums, ValueOf<Returned>, Element>;
  Tile<Of, Result, Rows, Columns> result;
  TILEMUL_EACH_HELD
  for (int index = 0; index < decltype(result.storage)::held; ++index) {
    result.storage.set(index, static_cast<ValueOf<Result>>(
                                  function(tile.storage.get(index), others.storage.get(index)...)));
  }
  return result;
}

/// Writes the elements that lie inside the matrix, rounded once to its type.
template <class T, Role Of, class Element, int Rows, int Columns>
TILEMUL_VERB void store(const Matrix<T>& matrix, Index row, Index column,
                        const Tile<Of, Element, Rows, Columns>& tile) {
  static_assert(!std::is_const_v<T>, "a tile cannot be stored in a matrix of const");
  static_assert(std::is_same_v<ValueOf<T>, ValueOf<Element>>,
                "floats are stored as floats and integers as integers; map converts between them");
  using Held = decltype(tile.storage);
  const bool is_inside = matrix.holds(row, column, Rows, Columns);
  wait_for_other_holders();
  TILEMUL_EACH_HELD
  for (int index = 0; index < Held::held; ++index) {
    const Index r = row + Held::row_of(index);
    const Index c = column + Held::column_of(index);
    if (is_inside || matrix.holds(r, c)) *matrix.at(r, c) = element_of<T>(tile.storage.get(index));
  }
  wait_for_other_holders();
}

}  // namespace tilemul::tile::inline TILEMUL_TILE_TARGET

#undef TILEMUL_EACH_HELD
#undef TILEMUL_VERB
