// The bytes of a `Packed`, in memory and in a file: a header, the panels, then the scales, the zero
// points and the global scales. Where each lies follows from the header alone.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/arithmetic.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul {

static_assert(std::endian::native == std::endian::little, "packed files are mapped as they are");

/// A release that writes another layout takes the next number, and still reads this one.
inline constexpr std::uint32_t packed_version = 1;
inline constexpr std::array<char, 8> packed_magic{'\x89', 'T', 'I', 'L', 'E', 'M', 'U', 'L'};

struct PackedParameter {
  std::uint8_t present;
  Type type;
  /// Bit i is set if it has an element for each block of axis i, and not one for all.
  std::uint16_t full_axes;

  friend bool operator==(const PackedParameter&, const PackedParameter&) = default;
};

struct PackedContents {
  Type type;
  std::uint8_t rank;
  std::uint16_t unused;
  /// The scale, the zero point and the global scale.
  std::array<PackedParameter, 3> parameters;
  std::array<std::int64_t, max_rank> shape;
  std::array<std::int64_t, 2> block;

  friend bool operator==(const PackedContents&, const PackedContents&) = default;
};

struct PackedHeader {
  std::array<char, 8> magic;
  std::uint32_t version;
  /// 1 if the last two axes are exchanged once it is open.
  std::uint32_t transposed;
  /// Of the header, with this field as zero.
  std::uint64_t header_checksum;
  std::uint64_t payload_checksum;
  std::uint64_t payload_bytes;
  std::array<std::uint8_t, 88> unused;
  PackedContents contents;
};

static_assert(sizeof(PackedHeader) == 256 &&
              std::has_unique_object_representations_v<PackedHeader>);

inline constexpr std::array packed_parameters{&Quantization::scale, &Quantization::zero_point,
                                              &Quantization::global_scale};

/// The description at the end of the header that `panels` follow.
inline PackedContents contents_before(const void* panels) {
  PackedContents contents;
  std::memcpy(&contents, static_cast<const std::byte*>(panels) - sizeof contents, sizeof contents);
  return contents;
}

struct PackedViews {
  ConstView codes;
  Quantization quantization;
  Index payload_bytes;
};

/// Throws if the contents make no sense. With a null payload it finds only the size.
PackedViews views_of(const PackedContents& contents, const std::byte* payload);

/// Any change to one 64-bit word changes it.
std::uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace tilemul
