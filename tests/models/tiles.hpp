// AMX's registers and instructions, for whole tiles. Using them unconfigured throws, as it would
// fault.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"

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
  /// tdpbsud and tdpbf16ps.
  void add_byte_products(int c, int a, int b);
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
  template <int C, int A, int B>
  static void add_byte_products() {
    TileState::current().add_byte_products(C, A, B);
  }
  template <int C, int A, int B>
  static void add_pair_products() {
    TileState::current().add_pair_products(C, A, B);
  }
};

}  // namespace tilemul::test::model
