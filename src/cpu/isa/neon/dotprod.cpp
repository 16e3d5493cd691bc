// The kernels of Arm's dot product of bytes.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#ifdef __clang__
TILEMUL_BEGIN_TARGET("dotprod")
#else
TILEMUL_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
#include "cpu/isa/neon/dotprod.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu {
namespace {

struct Dotprod : neon::DotProduct<Dotprod> {
  static constexpr std::string_view name = "dotprod";
};

// Three rows leave room for their chains, which then stay in registers too.
constexpr WordShapes shapes{.dots = {{4, 0, 0, 6}, {3, 0, 0, 3}, {4, 0, 0, 4}}};

}  // namespace

constexpr KernelTable dotprod_words = word_table<Dotprod, shapes>(&neon::words);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
