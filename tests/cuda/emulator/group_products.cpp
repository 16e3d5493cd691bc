// `wgmma`: a warp group's products, which run only when they are waited for.
#include <cuda_runtime.h>

#include <bit>
#include <cstring>
#include <vector>

#include "format/traits.hpp"
#include "hopper.hpp"
#include "instructions.hpp"
#include "layouts.hpp"
#include "tensor_cores.hpp"

inline namespace emulated {
namespace {

using tilemul::Type;

struct Products {
  std::vector<GroupProduct> started;
  int groups = 0;
  bool is_fenced = false;
};

Products& own_products() {
  static std::array<std::array<Products, 1024>, largest_cluster> all;
  return all[identity.block % identity.cluster][identity.thread];
}

constexpr int warp_rows = 16;

/// `count` lines of one operand, as a row-major matrix: K runs along A's rows and down B's columns.
template <class Value>
std::vector<Value> values_of(const GroupProduct& product, int side, int first_line, int count) {
  const Type type = product.types[side];
  const int bytes = tilemul::traits(type).bits / 8;
  const int depth = 32 / bytes;
  std::vector<Value> values(depth * count);
  for (int k = 0; k < depth; ++k) {
    for (int line = 0; line < count; ++line) {
      const std::uint32_t address = address_of(
          product.descriptors[side], product.is_transposed[side], bytes, first_line + line, k);
      std::uint32_t code = 0;
      std::memcpy(&code, identity.shared + address - first_shared_address, bytes);
      values[side == 0 ? (line * depth) + k : (k * count) + line] =
          bytes == 4 ? std::bit_cast<Value>(code) : static_cast<Value>(decode_code(type, code));
    }
  }
  return values;
}

void multiply_add(const GroupProduct& product, std::span<const float> a, std::span<const float> b,
                  std::span<float> sums) {
  TensorCore::of(90, product.types[0], product.types[1]).multiply_add(a, b, sums, product.columns);
}

/// Integers wrap around.
void multiply_add(const GroupProduct& product, std::span<const std::int32_t> a,
                  std::span<const std::int32_t> b, std::span<std::int32_t> sums) {
  constexpr int depth = 32;
  const int columns = product.columns;
  for (int at = 0; at < std::ssize(a); ++at) {
    for (int column = 0; column < columns; ++column) {
      std::int32_t& sum = sums[(at / depth * columns) + column];
      sum = static_cast<std::int32_t>(std::int64_t{sum} +
                                      (a[at] * b[(at % depth * columns) + column]));
    }
  }
}

/// Each lane gives its part of one instruction. A warp computes its own rows.
template <class Sum>
void run_product(std::span<void* const, warp_size> lanes) {
  const auto of = [&](int lane) -> const GroupProduct& {
    return *static_cast<GroupProduct*>(lanes[lane]);
  };
  const int first_thread = identity.thread % 128 / warp_size * warp_size;
  const int top = cell_of_group_sums(first_thread, 0).row;
  const int columns = of(0).columns;
  std::vector<Sum> sums(warp_rows * columns);
  const auto for_each_sum = [&](int lane, const auto& visit) {
    for (int index = 0; index < columns / 2; ++index) {
      const Cell cell = cell_of_group_sums(first_thread + lane, index);
      visit(static_cast<Sum*>(of(lane).sums)[index],
            sums[((cell.row - top) * columns) + cell.column]);
    }
  };
  for (int lane = 0; lane < warp_size; ++lane) {
    if (of(lane).descriptors != of(0).descriptors)
      fault("the lanes of a wgmma have different descriptors");
    if (of(lane).adds) for_each_sum(lane, [](Sum held, Sum& gathered) { gathered = held; });
  }
  multiply_add(of(0), values_of<Sum>(of(0), 0, top, warp_rows),
               values_of<Sum>(of(0), 1, 0, columns), sums);
  for (int lane = 0; lane < warp_size; ++lane)
    for_each_sum(lane, [](Sum& held, Sum gathered) { held = gathered; });
}

Collective instruction_of(const GroupProduct& product) {
  return tilemul::traits(product.types[0]).is_integer() ? &run_product<std::int32_t>
                                                        : &run_product<float>;
}

}  // namespace

void fence_products(const Site& site) { own_products().is_fenced = !is_skipped(site); }

void start_product(const GroupProduct& product, const Site& site) {
  Products& own = own_products();
  if (!own.is_fenced) fault("a wgmma takes registers without a fence", site);
  for (const std::uint64_t descriptor : product.descriptors) {
    if (descriptor >> 46U != 1U << 16U) fault("only the swizzle of 128 bytes is modelled", site);
  }
  own.started.emplace_back(product).group = own.groups;
}

void commit_product_group() { ++own_products().groups; }

void wait_for_product_groups(int pending, const Site& site) {
  if (is_skipped(site)) return;
  Products& own = own_products();
  for (; !own.started.empty() && own.started.front().group < own.groups - pending;
       own.started.erase(own.started.begin()))
    run_collective(instruction_of(own.started.front()), own.started.data(), site);
  own.is_fenced = own.is_fenced && pending > 0;
}

}  // namespace emulated
