// The asynchronous work of a cluster, and when it is forced to happen.
#include "hopper.hpp"

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "layouts.hpp"

inline namespace emulated {
namespace {

struct IncomingBox : Box {
  std::byte* shared;
  Mbarrier* barrier;
};

std::vector<IncomingBox> boxes;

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

std::byte* first_byte_of(const Box& box, const Site& site) {
  if (box.address % 1024 != 0 || std::ranges::min(box.corner) < 0)
    fault("a box is misplaced", site);
  std::byte* const first = identity.shared + box.address - first_shared_address;
  require_shared(first + bytes_of(box.map) - 16, 16, site);
  return first;
}

/// Calls `visit(offset in the box, address in the tensor, bytes)` for each piece of 16 bytes that
/// starts inside the tensor.
template <class Visit>
void for_each_piece(const Box& box, const Site& site, const Visit& visit) {
  const auto& [data, sizes, strides, shape] = box.map;
  const auto [x, y, z] = box.corner;
  for (int byte = 0; byte < bytes_of(box.map); byte += 16) {
    const std::int64_t row = y + (byte / 128);
    const std::int64_t along = (x * strides[0]) + (byte % 128);
    const auto valid = std::min<std::int64_t>((sizes[0] * strides[0]) - along, 16);
    if (row >= sizes[1] || z >= sizes[2] || valid <= 0) continue;
    const std::byte* const address = data + (z * strides[2]) + (row * strides[1]) + along;
    require_allocated(address, valid, 16, site);
    visit(swizzled_by_128(byte), const_cast<std::byte*>(address), valid);
  }
}

/// What lies outside the tensor becomes zeros.
void land(const IncomingBox& box, const Site& site) {
  std::byte* const first = box.shared + box.address - first_shared_address;
  std::memset(first, 0, bytes_of(box.map));
  for_each_piece(box, site, [&](std::uint32_t offset, const std::byte* source, std::size_t bytes) {
    std::memcpy(first + offset, source, bytes);
  });
  box.barrier->awaited_bytes -= bytes_of(box.map);
  end_phase_if_complete(*box.barrier);
}

}  // namespace

void arrive_at(Mbarrier& barrier, int rank, int expected_bytes, const Site& site) {
  Mbarrier& chosen = in_block(barrier, rank, site);
  if (chosen.awaited_arrivals == 0) fault("a barrier has too many arrivals in one phase", site);
  if (&chosen != &barrier) unseen_arrivals().insert(&chosen);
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
        std::erase_if(boxes, [&](const IncomingBox& box) {
          const bool is_due = box.barrier == &barrier && !is_over();
          if (is_due) land(box, site);
          return is_due;
        });
        return is_over();
      },
      site);
  if (is_over() && barrier.awaited_arrivals == barrier.arrivals) unseen_arrivals().erase(&barrier);
}

void send_to_block(std::uint32_t address, const std::array<std::uint32_t, 4>& words,
                   Mbarrier& barrier, int rank, const Site& site) {
  const std::uint32_t offset = address - first_shared_address;
  require_shared(identity.shared + offset, sizeof words, site);
  std::memcpy(shared_memory_of(rank, site) + offset, words.data(), sizeof words);
  Mbarrier& counter = in_block(barrier, rank, site);
  counter.awaited_bytes -= int{sizeof words};
  end_phase_if_complete(counter);
}

void start_box(const Box& box, Mbarrier& barrier, unsigned ranks, const Site& site) {
  require_caught_up(site);
  const std::ptrdiff_t offset = first_byte_of(box, site) - identity.shared;
  for (int rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1U) == 0) continue;
    boxes.push_back({box, shared_memory_of(rank, site), &in_block(barrier, rank, site)});
    // The old bytes may be gone at once.
    std::memset(boxes.back().shared + offset, 0xFF, bytes_of(box.map));
  }
}

void start_store(const Box& box, const Site& site) {
  require_caught_up(site);
  const std::byte* const first = first_byte_of(box, site);
  own_stores().emplace_back([=, at_start = std::vector(first, first + bytes_of(box.map))] {
    if (!std::equal(at_start.begin(), at_start.end(), first))
      fault("a box has changed while it was being stored", site);
    for_each_piece(box, site, [&](std::uint32_t offset, std::byte* target, std::size_t bytes) {
      if (bytes < 16) fault("a store ends within a piece", site);
      std::memcpy(target, first + offset, bytes);
    });
  });
}

void wait_for_store_groups(int pending, const Site& site) {
  if (is_skipped(site)) return;
  for (auto& stores = own_stores(); std::ssize(stores) > pending; stores.erase(stores.begin()))
    stores.front()();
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
