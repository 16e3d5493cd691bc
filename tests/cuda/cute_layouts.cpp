// The emulator's layouts of `mma` and `ldmatrix` against CuTe's, which were written by the GPU's
// makers.
#include <cute/tensor.hpp>

#include "cuda/emulator/layouts.hpp"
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

}  // namespace

int main(int argc, char** argv) { return tilemul::test::run_cases({argv + 1, argv + argc}); }
