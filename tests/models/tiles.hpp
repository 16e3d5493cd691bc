// AMX's registers and instructions, for whole tiles. Using them unconfigured throws, as it would
// fault.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "tilemul/types.hpp"

namespace tilemul::test::model {

/// One thread's.
struct TileState {
  using Tile = std::array<std::array<std::uint32_t, 16>, 16>;

  std::array<Tile, 8> registers;
  bool is_configured;
  int configurations;

  static TileState& current();
  Tile& operator[](int number);
  void load(int number, const std::byte* at, Index stride);
  void store(int number, std::byte* at, Index stride);
  /// tdpbssd and its kin, and tdpbf16ps.
  void add_byte_products(int c, int a, int b, bool a_is_signed, bool b_is_signed);
  void add_pair_products(int c, int a, int b);
};

struct Tiles {
  static void configure() {
    TileState::current().is_configured = true;
    ++TileState::current().configurations;
  }
  static void release() { TileState::current().is_configured = false; }

  template <int C>
  static void zero() {
    TileState::current()[C] = {};
  }
  template <int T>
  static void load(const std::byte* at, Index stride) {
    TileState::current().load(T, at, stride);
  }
  template <int C>
  static void store(std::byte* at, Index stride) {
    TileState::current().store(C, at, stride);
  }
  template <Type Left, Type Right, int C, int A, int B>
  static void add_products() {
    if constexpr (Left == Type::bf16) {
      TileState::current().add_pair_products(C, A, B);
    } else {
      TileState::current().add_byte_products(C, A, B, Left == Type::i8, Right == Type::i8);
    }
  }
};

}  // namespace tilemul::test::model
