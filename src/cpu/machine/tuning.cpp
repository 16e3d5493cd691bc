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
                      .descending_rows_from_l3 = {2, 101},
                      .descending_rows_from_memory = {5, 49},
                      .unaided_columns = 32,
                      .unfetched_depth = 256,
                      .scaled_in_l1 = false,
                      .dotted_rows_in_256_bits = 7};
constexpr Tuning zen4{.name = "Zen 4",
                      .is_measured = true,
                      .caches = {32 * kibibyte, mebibyte, 32 * mebibyte},
                      .fma_bytes = 64,
                      .widest_tile = 4,
                      .most_bytes_per_turn = 512,
                      .crosswise_a_in_l1 = false,
                      .floats_in_deep_blocks = true,
                      .fetched_bits = 16};
constexpr Tuning zen5{.name = "Zen 5",
                      .is_measured = true,
                      .caches = {48 * kibibyte, mebibyte, 32 * mebibyte},
                      .broadcasts = 1.6,
                      .border_cost = 200,
                      .widest_tile = 4,
                      .two_panel_rows = 8,
                      .most_bytes_per_turn = 512,
                      .unaided_rows = {1, 65},
                      .unaided_decoding_rows = {1, 7},
                      .unaided_rows_in_l2 = 112,
                      .uncopied_row_bytes = 2 * kibibyte,
                      .unaided_rows_in_256_bits = 48,
                      .unaided_depth = 256,
                      .prefetched_rows = {10, 65},
                      .unaided_columns = 32,
                      .unaided_lines = 256,
                      .unfetched_depth = 256,
                      .unfollowed_row_bytes = 2 * kibibyte,
                      .short_far_walk = 64,
                      .sweeps_lone_row = true,
                      .crosswise_a_in_l1 = false,
                      .floats_in_deep_blocks = true,
                      .cuts_a_to_fit_l3 = true,
                      .narrow_deep_depth = 1024,
                      .crosswise_a_bytes = 4 * mebibyte,
                      .later_rows_from_memory = {30, 257},
                      .later_rows_from_l3 = {65, 257},
                      .rows_for_copying = 12,
                      .stages_aliased_rows = false,
                      .always_transposes_wide = true,
                      .prefers_full_width = true,
                      .takes_quads = true,
                      .dotted_rows = 8,
                      .dotted_rows_in_256_bits = 7,
                      .fetches_next_runs = true,
                      .fetches_codes_from_l3 = false,
                      .prefers_shallow_bytes = true,
                      .fetches_b_into_l1 = true,
                      .streams_large_outputs = true,
                      .fetched_bits = 0};
constexpr Tuning skylake{.name = "Skylake", .caches = {32 * kibibyte, mebibyte, 32 * mebibyte}};
constexpr Tuning ice_lake{.name = "Ice Lake and later",
                          .is_measured = true,
                          .caches = {48 * kibibyte, 1280 * kibibyte, 32 * mebibyte},
                          .broadcasts = 1,
                          .widest_tile = 16,
                          .block_share = 0.4,
                          .unaided_rows = {3, 37},
                          .unaided_decoding_rows = {3, 25},
                          .floats_in_deep_blocks = true,
                          .rows_for_copying = 24,
                          .columns_for_copying = 1024,
                          .copies_from_memory = true,
                          .stages_aliased_rows = false,
                          .always_transposes_wide = true,
                          .fetches_side_by_side = true,
                          .fetches_b_into_l1 = true,
                          .fetches_dots_into_l1 = true};
constexpr Tuning arm{
    .name = "Arm", .caches = {64 * kibibyte, mebibyte, 32 * mebibyte}, .fma_bytes = 32};

constexpr std::array all_rows{zen2, zen4, zen5, skylake, ice_lake, arm};

/// GFNI came with Zen 4 and Ice Lake, and AVX-VNNI with Zen 5, so they also place later models.
const Tuning& row_for(const CpuFeatures& features) {
  if (features.leaf1_ecx == 0) return arm;
  const bool has_gfni = (features.leaf7_ecx & (1U << 8U)) != 0;
  const bool has_avx_vnni = (features.leaf7_1_eax & (1U << 4U)) != 0;
  if (!features.is_amd) return has_gfni ? ice_lake : skylake;
  if (has_avx_vnni) return zen5;
  return has_gfni ? zen4 : zen2;
}

}  // namespace

std::span<const Tuning> tuning_rows() { return all_rows; }

Tuning tuning_for(const CpuFeatures& features, const Caches& detected) {
  Tuning tuning = row_for(features);
  const auto take = [](Index& size, Index found, Index least, Index most) {
    if (found > 0) size = std::clamp(found, least, most);
  };
  // A smaller L1 has fewer ways.
  tuning.stages_aliased_rows |= detected.l1 > 0 && detected.l1 < tuning.caches.l1;
  take(tuning.caches.l1, detected.l1, 16 * kibibyte, 128 * kibibyte);
  // A larger L2 is shared by several cores.
  take(tuning.caches.l2, detected.l2, 256 * kibibyte, 2 * mebibyte);
  take(tuning.caches.l3, detected.l3, 2 * mebibyte, tuning.caches.l3);
  return tuning;
}

}  // namespace tilemul::cpu
