// One row for each microarchitecture, and the choice among them.
#include "cpu/machine/tuning.hpp"

#include <algorithm>
#include <array>

namespace tilemul::cpu {
namespace {

constexpr Tuning zen2{.name = "Zen 2/3",
                      .is_measured = true,
                      .caches = {32 * kibibyte, 512 * kibibyte, 32 * mebibyte},
                      .fma_bytes = 64,
                      .far_bandwidth = 8,
                      .memory_latency = 200,
                      .border_cost = 300,
                      .widest_tile = 8,
                      .block_share = 0.5,
                      .streamed_passes = 4,
                      .float_rows_in_l1 = 32,
                      .scaled_in_l1 = false,
                      .floats_in_deep_blocks = false,
                      .stages_aliased_rows = true};

// With a dot instruction, scaled 4-bit products are fastest in L1 on Ice Lake.
consteval Tuning like_zen2(std::string_view name, Caches caches, double fma_bytes) {
  Tuning row = zen2;
  row.name = name;
  row.is_measured = false;
  row.caches = caches;
  row.fma_bytes = fma_bytes;
  row.scaled_in_l1 = true;
  return row;
}

constexpr Tuning zen4 = like_zen2("Zen 4/5", {32 * kibibyte, mebibyte, 32 * mebibyte}, 64);
constexpr Tuning skylake = like_zen2("Skylake", {32 * kibibyte, mebibyte, 32 * mebibyte}, 128);
constexpr Tuning arm = like_zen2("Arm", {64 * kibibyte, mebibyte, 32 * mebibyte}, 32);

// Its L1 has twelve ways.
constexpr Tuning ice_lake = [] {
  Tuning row =
      like_zen2("Ice Lake and later", {48 * kibibyte, 1280 * kibibyte, 32 * mebibyte}, 128);
  row.is_measured = true;
  row.widest_tile = 16;
  row.block_share = 0.4;
  row.floats_in_deep_blocks = true;
  row.stages_aliased_rows = false;
  return row;
}();

constexpr std::array all_rows{zen2, zen4, skylake, ice_lake, arm};

/// GFNI came with Zen 4 and with Ice Lake, so it also places the models that are yet to be made.
const Tuning& row_for(const CpuFeatures& features) {
  if (features.leaf1_ecx == 0) return arm;
  const bool has_gfni = (features.leaf7_ecx & (1U << 8U)) != 0;
  if (features.is_amd) return has_gfni ? zen4 : zen2;
  return has_gfni ? ice_lake : skylake;
}

}  // namespace

std::span<const Tuning> tuning_rows() { return all_rows; }

Tuning tuning_for(const CpuFeatures& features, const Caches& detected) {
  Tuning tuning = row_for(features);
  const auto take = [](Index& size, Index found, Index least, Index most) {
    if (found > 0) size = std::clamp(found, least, most);
  };
  take(tuning.caches.l1, detected.l1, 16 * kibibyte, 128 * kibibyte);
  // A larger L2 is shared by several cores.
  take(tuning.caches.l2, detected.l2, 256 * kibibyte, 2 * mebibyte);
  take(tuning.caches.l3, detected.l3, 2 * mebibyte, tuning.caches.l3);
  return tuning;
}

}  // namespace tilemul::cpu
