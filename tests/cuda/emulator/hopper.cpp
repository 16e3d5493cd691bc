// The asynchronous work of a cluster, and when it is forced to happen.
#include "hopper.hpp"

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "format/scalar.hpp"
#include "format/traits.hpp"
#include "instructions.hpp"
#include "layouts.hpp"

inline namespace emulated {
namespace {

using tilemul::Type;

struct Box {
  CUtensorMap map;
  std::byte* shared;
  Mbarrier* barrier;
  std::uint32_t target;
  std::array<int, 3> corner;
};

struct Products {
  std::vector<GroupProduct> started;
  int groups = 0;
  bool is_fenced = false;
};

std::vector<Box> boxes;

Products& own_products() {
  static std::array<std::array<Products, 1024>, 2> all;
  return all[identity.block % identity.cluster][identity.thread];
}

Mbarrier& in_block(Mbarrier& own, int rank, const Site& site) {
  std::byte* const shared = rank < 0 ? identity.shared : shared_memory_of(rank, site);
  Mbarrier& barrier =
      *reinterpret_cast<Mbarrier*>(shared + (reinterpret_cast<std::byte*>(&own) - identity.shared));
  if (barrier.is_dirty != 0) fault("a barrier is used before it is set up", site);
  return barrier;
}

void end_phase_if_complete(Mbarrier& barrier) {
  if (barrier.awaited_arrivals != 0 || barrier.awaited_bytes != 0) return;
  barrier.awaited_arrivals = barrier.arrivals;
  barrier.parity = barrier.parity == 0 ? 1 : 0;
}

int bytes_of(const CUtensorMap& map) { return 128 * map.box[1]; }

/// What lies outside the tensor becomes zeros.
void land(const Box& box, const Site& site) {
  const auto& [data, sizes, strides, shape] = box.map;
  const auto [x, y, z] = box.corner;
  for (int byte = 0; byte < bytes_of(box.map); byte += 16) {
    std::byte* const piece = box.shared + swizzled_by_128(box.target + byte) - first_shared_address;
    const std::int64_t row = y + (byte / 128);
    const std::int64_t along = (x * strides[0]) + (byte % 128);
    const auto valid = row < sizes[1] && z < sizes[2]
                           ? std::clamp<std::int64_t>((sizes[0] * strides[0]) - along, 0, 16)
                           : 0;
    std::memset(piece, 0, 16);
    if (valid == 0) continue;
    const std::byte* const source = data + (z * strides[2]) + (row * strides[1]) + along;
    require_global(source, valid, 16, site);
    std::memcpy(piece, source, valid);
  }
  box.barrier->awaited_bytes -= bytes_of(box.map);
  end_phase_if_complete(*box.barrier);
}

/// The values of `count` lines of one operand, k by k.
std::vector<double> values_of(const GroupProduct& product, int side, int first_line, int count) {
  const Type type = product.types[side];
  const int bytes = tilemul::traits(type).bits / 8;
  std::vector<double> values;
  values.reserve(32 / bytes * count);
  for (int k = 0; k < 32 / bytes; ++k) {
    for (int line = first_line; line < first_line + count; ++line) {
      const std::uint32_t address =
          address_of(product.descriptors[side], product.is_transposed[side], bytes, line, k);
      std::uint32_t code = 0;
      std::memcpy(&code, identity.shared + address - first_shared_address, bytes);
      values.push_back(bytes == 4 ? std::bit_cast<float>(code & ~tilemul::tf32_dropped_bits)
                                  : decode_code(type, code));
    }
  }
  return values;
}

/// Sums are truncated: those of 8-bit floats to 13 fraction bits.
void keep(const GroupProduct& product, int index, double addend) {
  const tilemul::Traits& format = tilemul::traits(product.types[0]);
  if (format.is_integer()) {
    std::int32_t& sum = static_cast<std::int32_t*>(product.sums)[index];
    sum = static_cast<std::int32_t>((product.adds ? sum : 0) + static_cast<std::int64_t>(addend));
    return;
  }
  float& sum = static_cast<float*>(product.sums)[index];
  const std::uint64_t kept_bits = ~std::uint64_t{0} << (52U - (format.bits == 8 ? 13U : 23U));
  sum = static_cast<float>(std::bit_cast<double>(
      std::bit_cast<std::uint64_t>((product.adds ? sum : 0) + addend) & kept_bits));
}

/// Each lane gives its part of one instruction. A warp computes its own 16 rows.
void run_product(std::span<void* const, warp_size> lanes) {
  const auto of = [&](int lane) -> const GroupProduct& {
    return *static_cast<GroupProduct*>(lanes[lane]);
  };
  const int first_thread = identity.thread % 128 / warp_size * warp_size;
  const int top = cell_of_group_sums(first_thread, 0).row;
  const int columns = of(0).columns;
  const std::vector<double> a = values_of(of(0), 0, top, 16);
  const std::vector<double> b = values_of(of(0), 1, 0, columns);
  std::vector<double> sums(16 * columns);
  for (int at = 0; at < std::ssize(a); ++at) {
    for (int column = 0; column < columns; ++column)
      sums[(at % 16 * columns) + column] += a[at] * b[(at / 16 * columns) + column];
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    if (of(lane).descriptors != of(0).descriptors)
      fault("the lanes of a wgmma have different descriptors");
    for (int index = 0; index < columns / 2; ++index) {
      const Cell cell = cell_of_group_sums(first_thread + lane, index);
      keep(of(lane), index, sums[((cell.row - top) * columns) + cell.column]);
    }
  }
}

}  // namespace

void arrive_at(Mbarrier& barrier, int rank, int expected_bytes, const Site& site) {
  Mbarrier& chosen = in_block(barrier, rank, site);
  if (chosen.awaited_arrivals == 0) fault("a barrier has too many arrivals in one phase", site);
  chosen.awaited_bytes += expected_bytes;
  --chosen.awaited_arrivals;
  end_phase_if_complete(chosen);
}

void wait_at(Mbarrier& barrier, int parity, const Site& site) {
  const auto is_over = [&] {
    return in_block(barrier, -1, site).parity != static_cast<unsigned>(parity);
  };
  poll(
      [&] {
        std::erase_if(boxes, [&](const Box& box) {
          const bool is_due = box.barrier == &barrier && !is_over();
          if (is_due) land(box, site);
          return is_due;
        });
        return is_over();
      },
      site);
}

void start_box(std::uint32_t target, const CUtensorMap& map, std::array<int, 3> corner,
               Mbarrier& barrier, bool to_both, const Site& site) {
  if (target % 1024 != 0 || std::ranges::min(corner) < 0) fault("a box is misplaced", site);
  require_shared(identity.shared + target - first_shared_address + bytes_of(map) - 16, 16, site);
  for (const int rank :
       to_both ? std::vector{0, 1} : std::vector{identity.block % identity.cluster}) {
    boxes.push_back(
        {map, shared_memory_of(rank, site), &in_block(barrier, rank, site), target, corner});
    // The old bytes may be gone at once.
    std::memset(boxes.back().shared + target - first_shared_address, 0xFF, bytes_of(map));
  }
}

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
    run_collective(&run_product, own.started.data(), site);
  own.is_fenced = own.is_fenced && pending > 0;
}

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

/// It refuses what the driver's documentation forbids.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* data, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave /*interleave*/,
                                CUtensorMapSwizzle /*swizzle*/,
                                CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill /*fill*/) {
  const cuuint64_t size = 1U << type;
  bool is_valid = rank == 3 && reinterpret_cast<std::uintptr_t>(data) % 16 == 0 &&
                  box[0] * size == 128 && box[2] == 1 && strides[0] >= sizes[0] * size;
  map->data = static_cast<const std::byte*>(data);
  for (int axis = 0; axis < 3; ++axis) {
    const cuuint64_t stride = axis == 0 ? size : strides[axis - 1];
    is_valid = is_valid && sizes[axis] - 1 < 1ULL << 32U && box[axis] - 1 < 256 &&
               steps[axis] == 1 && (axis == 0 || (stride % 16 == 0 && stride < 1ULL << 40U));
    map->sizes[axis] = static_cast<std::int64_t>(sizes[axis]);
    map->strides[axis] = static_cast<std::int64_t>(stride);
    map->box[axis] = static_cast<int>(box[axis]);
  }
  return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned /*flags*/) {
  *function = std::string_view(name) == "cuTensorMapEncodeTiled"
                  ? reinterpret_cast<void*>(&cuTensorMapEncodeTiled)
                  : nullptr;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)

}  // namespace emulated
