// The emulator's layouts, and the kernels' descriptors, against CuTe's, which were written by the
// GPU's makers.
#include <cute/tensor.hpp>

#include "cuda/emulator/layouts.hpp"
#include "cuda/tensor_map.hpp"
#include "support/cases.hpp"

namespace {

/// CuTe's layouts give an index into a column-major M x K, N x K or M x N.
template <class Instruction>
void require_same_mma(int bytes) {
  using Traits = cute::MMA_Traits<Instruction>;
  constexpr int rows = cute::get<0>(typename Traits::Shape_MNK{});
  const auto each_held = [](auto layout, const auto& index_of) {
    for (int lane = 0; lane < 32; ++lane) {
      for (int index = 0; index < cute::size<1>(layout); ++index) {
        TILEMUL_REQUIRE(layout(lane, index) == index_of(lane, index),
                        std::to_string(lane) + ", " + std::to_string(index));
      }
    }
  };
  each_held(typename Traits::ALayout{}, [&](int lane, int index) {
    const emulated::Cell cell = emulated::cell_of_a(bytes, lane, index);
    return cell.row + (rows * cell.column);
  });
  each_held(typename Traits::BLayout{}, [&](int lane, int index) {
    const emulated::Cell cell = emulated::cell_of_b(bytes, lane, index);
    return cell.column + (8 * cell.row);
  });
  each_held(typename Traits::CLayout{}, [&](int lane, int index) {
    const emulated::Cell cell = emulated::cell_of_sums(lane, index);
    return cell.row + (rows * cell.column);
  });
}

/// These layouts number the bits, as each lane gives them and as each lane gets them.
template <class Instruction>
void require_same_load(bool transposed) {
  using Traits = cute::Copy_Traits<Instruction>;
  for (int lane = 0; lane < 32; ++lane) {
    for (int index = 0; index < 8; ++index) {
      const emulated::Cell cell = emulated::cell_of_loaded(transposed, lane, index);
      TILEMUL_REQUIRE(typename Traits::DstLayout{}(lane, 16 * index) ==
                          typename Traits::SrcLayout{}(cell.row, 16 * cell.column),
                      std::to_string(lane) + ", " + std::to_string(index));
    }
  }
}

TILEMUL_CASE(mma) {
  require_same_mma<cute::SM80_8x8x4_F64F64F64F64_TN>(8);
  require_same_mma<cute::SM80_16x8x8_F32TF32TF32F32_TN>(4);
  require_same_mma<cute::SM80_16x8x16_F32F16F16F32_TN>(2);
  require_same_mma<cute::SM80_16x8x16_F32BF16BF16F32_TN>(2);
  require_same_mma<cute::SM80_16x8x32_S32S8S8S32_TN>(1);
  require_same_mma<cute::SM80_16x8x32_S32U8S8S32_TN>(1);
  require_same_mma<cute::SM89_16x8x32_F32E4M3E5M2F32_TN>(1);
}

TILEMUL_CASE(ldmatrix) {
  require_same_load<cute::SM75_U32x4_LDSM_N>(false);
  require_same_load<cute::SM75_U16x8_LDSM_T>(true);
}

TILEMUL_CASE(wgmma_sums) {
  constexpr cute::GMMA::CLayout_64x256 layout;
  for (int thread = 0; thread < 128; ++thread) {
    for (int index = 0; index < 128; ++index) {
      const emulated::Cell cell = emulated::cell_of_group_sums(thread, index);
      TILEMUL_REQUIRE(layout(thread, index) == cell.row + (64 * cell.column),
                      std::to_string(thread) + ", " + std::to_string(index));
    }
  }
}

/// For four boxes: where TMA puts each element, where `wgmma` looks for it, and the descriptor.
template <class T, cute::GMMA::Major Major>
void require_same_boxes() {
  using namespace tilemul::cuda;
  constexpr bool is_across_k = Major == cute::GMMA::Major::MN;
  constexpr int size = sizeof(T);
  constexpr int depth = box_row_bytes / size;
  constexpr int step_depth = depth / box_steps;
  const auto layout = cute::tile_to_shape(cute::GMMA::Layout_SW128_Atom<T, Major>{},
                                          cute::Shape<cute::_256, cute::Int<depth>>{},
                                          cute::Step<cute::_2, cute::_1>{});
  alignas(swizzle_bytes) static T memory[256 * depth];
  const auto boxes = cute::make_tensor(cute::make_smem_ptr(memory), layout);
  for (int line = 0; line < 256; ++line) {
    for (int k = 0; k < depth; ++k) {
      const auto theirs = (&boxes(line, k) - memory) * size;
      const int in_box = is_across_k ? (k * box_row_bytes) + (line % box_lines * size)
                                     : (line % box_lines * box_row_bytes) + (k * size);
      const std::uint64_t descriptor = descriptor_of(0, is_across_k, k / step_depth);
      TILEMUL_REQUIRE(
          theirs == emulated::swizzled_by_128((line / box_lines * box_bytes) + in_box) &&
              theirs == emulated::address_of(descriptor, is_across_k, size, line, k % step_depth),
          std::to_string(line) + ", " + std::to_string(k));
    }
  }
  // On the host CuTe takes every address for zero, and says so.
  const std::uint64_t theirs = cute::GMMA::make_gmma_desc<Major>(cute::local_tile(
      boxes, cute::Shape<cute::_256, cute::Int<step_depth>>{}, cute::make_coord(0, 0)));
  TILEMUL_REQUIRE(theirs == descriptor_of(0, is_across_k, 0), std::to_string(theirs));
}

TILEMUL_CASE(wgmma_operands) {
  require_same_boxes<std::uint8_t, cute::GMMA::Major::K>();
  require_same_boxes<std::uint16_t, cute::GMMA::Major::K>();
  require_same_boxes<std::uint32_t, cute::GMMA::Major::K>();
  require_same_boxes<std::uint16_t, cute::GMMA::Major::MN>();
}

}  // namespace

int main(int argc, char** argv) { return tilemul::test::run_cases({argv + 1, argv + argc}); }
