// The verbs of tile.cl as C++, for the CPU and for nvcc, and `launch` for kernels written with
// them.
#pragma once

#include <array>
#include <bit>

#include "tilemul/tile.hpp"
#include "tilemul/tile/source_kernel.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are those of tile.cl
using tile_index = tilemul::tile::Index;
using tile_position = tilemul::tile::Position;
using tile_f32 = float;
using tile_tf32 = tilemul::tile::Tf32;
using tile_f16 = tilemul::Float16;
using tile_bf16 = tilemul::BFloat16;
using tile_e4m3 = tilemul::tile::E4m3;
using tile_e5m2 = tilemul::tile::E5m2;
using tile_i32 = std::int32_t;
using tile_i8 = std::int8_t;
using tile_u8 = std::uint8_t;
using tile_layout = tilemul::tile::Matrix<void>;
// NOLINTEND(readability-identifier-naming)

TILEMUL_ANYWHERE constexpr tile_layout tile_row_major(tile_index rows, tile_index columns,
                                                      tile_index leading) {
  return {nullptr, rows, columns, tilemul::tile::Order::row_major, leading};
}

TILEMUL_ANYWHERE constexpr tile_layout tile_column_major(tile_index rows, tile_index columns,
                                                         tile_index leading) {
  return {nullptr, rows, columns, tilemul::tile::Order::column_major, leading};
}

#define TILE_GLOBAL
#define TILE_FUNCTION TILEMUL_ANYWHERE inline

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names
#define TILE_KERNEL(name, ...)                                                               \
  struct TileKernel##name {                                                                  \
    static constexpr const char* identifier = #name;                                         \
    static constexpr const char* file = __FILE__;                                            \
    TILEMUL_ANYWHERE static void run(tile_position tile_at, __VA_ARGS__);                    \
  };                                                                                         \
  inline constexpr TileKernel##name name;                                                    \
  TILEMUL_ANYWHERE inline void TileKernel##name::run([[maybe_unused]] tile_position tile_at, \
                                                     __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
#define TILE_POSITION tile_at

#define TILE_A(element, rows, columns) \
  tilemul::tile::Tile<tilemul::tile::Role::a, tile_##element, rows, columns>
#define TILE_B(element, rows, columns) \
  tilemul::tile::Tile<tilemul::tile::Role::b, tile_##element, rows, columns>
#define TILE_SUMS(element, rows, columns) \
  tilemul::tile::Tile<tilemul::tile::Role::sums, tile_##element, rows, columns>

// NOLINTBEGIN(readability-identifier-naming): the names are those of tile.cl
#define tile_fill(held, value) tilemul::tile::fill(held, value)
#define tile_load(held, data, layout, row, column) \
  ((held) = tilemul::tile::load_like(held, tilemul::tile::laid_out(data, layout), row, column))
#define tile_load_inside(held, data, layout) tile_load(held, data, layout, 0, 0)
#define tile_store(data, layout, row, column, held) \
  tilemul::tile::store(tilemul::tile::laid_out(data, layout), row, column, held)
#define tile_mma(a, b, sums) tilemul::tile::mma(a, b, sums)
#define tile_map(result, function, x) \
  ((result) = tilemul::tile::map([](auto one) { return function(one); }, x))
#define tile_map2(result, function, x, y) \
  ((result) = tilemul::tile::map([](auto one, auto other) { return function(one, other); }, x, y))
// NOLINTEND(readability-identifier-naming)

namespace tilemul::tile {

template <class T>
TILEMUL_ANYWHERE constexpr Matrix<T> laid_out(T* data, const tile_layout& layout) {
  return {data, layout.rows, layout.columns, layout.order, layout.leading};
}

template <Role Of, class Element, int Rows, int Columns, class T>
[[gnu::always_inline]] TILEMUL_ANYWHERE inline auto load_like(
    const Tile<Of, Element, Rows, Columns>& /*kind*/, const Matrix<T>& matrix, Index row,
    Index column) {
  return load<Of, Rows, Columns, Element>(matrix, row, column);
}

namespace detail {

/// A kernel with its arguments. Unlike a tuple, it can be copied to a GPU as bytes.
template <class Kernel, class... Parameters>
struct Bound {
  template <class... Arguments>
  TILEMUL_ANYWHERE void operator()(Position at, Arguments... arguments) const {
    Kernel::run(at, arguments...);
  }
};

template <class Kernel, class First, class... Rest>
struct Bound<Kernel, First, Rest...> {
  explicit Bound(First own, Rest... others) : first(own), rest{others...} {}

  template <class... Earlier>
  TILEMUL_ANYWHERE void operator()(Position at, Earlier... earlier) const {
    rest(at, earlier..., first);
  }

  First first;
  Bound<Kernel, Rest...> rest;
};

template <class T>
SourceArgument source_argument(const T& value) {
  static_assert(std::is_pointer_v<T> ||
                    (std::is_arithmetic_v<T> && sizeof(T) <= 8 && !std::is_same_v<T, bool>),
                "a kernel's parameters are pointers and numbers");
  if constexpr (std::is_pointer_v<T>) {
    return {nullptr, value, 0};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {sizeof(T) == 4 ? "float" : "double", &value, sizeof value};
  } else {
    constexpr std::array unsigned_names{"uchar", "ushort", "uint", "ulong"};
    return {unsigned_names[std::countr_zero(sizeof value)] + (std::is_signed_v<T> ? 1 : 0), &value,
            sizeof value};
  }
}

}  // namespace detail

// As for the other `launch`, which this one calls.
#ifdef __CUDACC__
inline namespace with_cuda {
#else
inline namespace without_cuda {
#endif

template <class Kernel, class... Parameters>
void launch_with(void (* /*signature*/)(Position, Parameters...), const Grid& grid,
                 const LaunchOptions& options, std::type_identity_t<Parameters>... arguments) {
  if (options.device.kind != Device::Kind::opencl) {
    launch(grid, detail::Bound<Kernel, Parameters...>{arguments...}, options);
    return;
  }
  detail::require_valid(grid, options);
  const std::array listed{detail::source_argument(arguments)...};
  if (grid.tiles() > 0) launch_on_opencl(grid, {Kernel::identifier, Kernel::file, listed}, options);
}

/// Runs a `TILE_KERNEL` for every tile. On CUDA and OpenCL it is only queued, and its pointers must
/// lie in the device's memory.
template <class Kernel, class... Arguments>
  requires requires { Kernel::identifier; }
void launch(const Grid& grid, const Kernel& /*kernel*/, const LaunchOptions& options,
            const Arguments&... arguments) {
  launch_with<Kernel>(decltype(&Kernel::run){}, grid, options, arguments...);
}

}  // namespace with_cuda, without_cuda
}  // namespace tilemul::tile
