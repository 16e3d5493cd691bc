// Every number format, to and from vectors of f32. No step needs half arithmetic.
// The limits of integer min, max and clamp are vectors, because Oclgrind misreads scalar ones. It
// also miscomputes chains of ?: between constants, so hif8 uses arithmetic instead.
#ifndef TILEMUL_TILE_OPENCL_NUMBERS_CL
#define TILEMUL_TILE_OPENCL_NUMBERS_CL

#include "tilemul/tile/opencl/target.cl"

/// The values of `tilemul::Type`, and one that is only a tile's.
enum {
  tile_type_f64,
  tile_type_f32,
  tile_type_f16,
  tile_type_bf16,
  tile_type_e4m3,
  tile_type_e5m2,
  tile_type_hif8,
  tile_type_e2m1,
  tile_type_e8m0,
  tile_type_i32,
  tile_type_i8,
  tile_type_u8,
  tile_type_i4,
  tile_type_u4,
  tile_type_tf32,
};

#define TILE_IS_INTEGER(type) ((type) >= tile_type_i32 && (type) <= tile_type_u4)
/// The bytes of an element that lies alone.
#define TILE_SIZE(type)                                                                 \
  ((type) == tile_type_f64                                                          ? 8 \
   : (type) == tile_type_f32 || (type) == tile_type_i32 || (type) == tile_type_tf32 ? 4 \
   : (type) == tile_type_f16 || (type) == tile_type_bf16                            ? 2 \
                                                                                    : 1)

/// Bits above the code's own are ignored.
TILE_INLINE tile_ints tile_decode_integer(int type, tile_uints codes) {
  switch (type) {
    case tile_type_i8:
      return TILE_AS(int, codes << 24) >> 24;
    case tile_type_u8:
      return TILE_AS(int, codes & 0xFFu);
    case tile_type_i4:
      return TILE_AS(int, codes << 28) >> 28;
    case tile_type_u4:
      return TILE_AS(int, codes & 0xFu);
    default:
      return TILE_AS(int, codes);
  }
}

TILE_INLINE tile_floats tile_decode_f16(tile_uints codes) {
  const TILE_WIDE(ushort) halves = TILE_CONVERT(ushort, codes);
  return TILE_WIDE(vload_half)(0, (const half*)&halves);
}

/// The larger its exponent, the fewer fraction bits a code has. Of the exponents that share a
/// prefix, the second half are the negatives of the first.
TILE_INLINE tile_floats tile_decode_hif8(tile_uints codes) {
  const tile_ints code = TILE_AS(int, codes & 0x7Fu);
  const tile_ints kept = min(4 - (code >> 5), (tile_ints)3);
  const tile_ints least = code >= 0x20 ? (tile_ints)1 << (code >> 5) : code >> 4;
  const tile_ints size = least + (code >> kept & max(least - 1, (tile_ints)0));
  const tile_ints exponent = (code >> kept & least) != 0 ? -size : size;
  tile_ints bits = (exponent + 127) << 23 | (code << (23 - kept) & 0x7FFFFF);
  bits = code < 8 ? (code + 127 - 23) << 23 : code == 0x6F ? 0x7F800000 : bits;
  const tile_ints sign = TILE_AS(int, (codes & 0x80u) << 24);
  return TILE_AS(float, code != 0 ? bits | sign : sign != 0 ? 0x7FC00000 : (tile_ints)0);
}

/// Any type but f64. Bits above the code's own are ignored.
TILE_INLINE tile_floats tile_decode(int type, tile_uints codes) {
  if (TILE_IS_INTEGER(type)) return TILE_CONVERT(float, tile_decode_integer(type, codes));
  // Small floats go through f16, where no device may flush their subnormals.
  const tile_uints byte = codes & 0xFFu;
  switch (type) {
    case tile_type_f16:
      return tile_decode_f16(codes);
    case tile_type_bf16:
      return TILE_AS(float, codes << 16);
    case tile_type_e5m2:
      return tile_decode_f16(byte << 8);
    case tile_type_e4m3: {
      const tile_uints shifted = TILE_AS(uint, TILE_AS(int, codes << 24) >> 17) & 0xBF80u;
      return tile_decode_f16((codes & 0x7Fu) == 0x7Fu ? 0x7E00u : shifted) * 0x1p8f;
    }
    case tile_type_e2m1:
      return tile_decode_f16(TILE_AS(uint, TILE_AS(int, codes << 28) >> 19) & 0x8E00u) * 0x1p14f;
    case tile_type_hif8:
      return tile_decode_hif8(codes);
    case tile_type_e8m0:
      return TILE_AS(float, byte == 0u ? 0x400000u : byte == 0xFFu ? 0x7FC00000u : byte << 23);
    default:
      return TILE_AS(float, codes);
  }
}

/// `overflow` is the first code that is not a finite number.
TILE_INLINE tile_uints tile_encode_float8(tile_floats x, int fraction_bits, uint overflow) {
  const int bias = (1 << (6 - fraction_bits)) - 1;
  const int dropped = 23 - fraction_bits;
  const tile_uints bits = TILE_AS(uint, x) & 0x7FFFFFFFu;
  const tile_uints rounded =
      (bits + (1u << (dropped - 1)) - 1u + (bits >> dropped & 1u)) >> dropped;
  // Adding this rounds to the subnormals' step, and leaves their code in the low bits.
  const uint shifter = (127 + dropped + 1 - bias) << 23;
  const tile_uints code =
      bits < (uint)(128 - bias) << 23
          ? TILE_AS(uint, fabs(x) + as_float(shifter)) - shifter
          : min(rounded - (uint)((127 - bias) << fraction_bits), (tile_uints)overflow);
  return (bits > 0x7F800000u ? overflow | 1u << (fraction_bits - 1) : code) |
         (TILE_AS(uint, x) >> 24 & 0x80u);
}

TILE_INLINE tile_ints tile_hif8_fraction_bits(tile_ints exponent) {
  const tile_ints size = max(exponent, -exponent);
  return exponent < -15 ? 0 : 3 - min(size >> 2, (tile_ints)2);
}

/// Ties go away from zero.
TILE_INLINE tile_uints tile_encode_hif8(tile_floats x) {
  const tile_ints given = TILE_AS(int, x) & 0x7FFFFFFF;
  const tile_ints bits = min(given, (tile_ints)as_int(40960.0f));
  const tile_ints dropped = 23 - tile_hif8_fraction_bits((bits >> 23) - 127);
  const tile_ints rounded = ((bits >> (dropped - 1)) + 1) >> 1 << dropped;
  const tile_ints exponent = (rounded >> 23) - 127;
  const tile_ints size = max(exponent, -exponent);
  const tile_ints kept = tile_hif8_fraction_bits(exponent);
  const tile_ints least = size >= 4 ? (tile_ints)16 >> kept : min(size, (tile_ints)2);
  const tile_ints prefix = clamp(least << 4, (tile_ints)8, (tile_ints)0x60);
  tile_ints code = prefix + ((exponent < 0 ? size : size - least) << kept) +
                   ((rounded & 0x7FFFFF) >> (23 - kept));
  code = exponent < -15 ? max(exponent + 23, (tile_ints)1) : code;
  code = bits < as_int(0x1p-23f) ? 0 : code | (TILE_AS(int, x) >> 24 & 0x80);
  return TILE_AS(uint, given > 0x7F800000 ? 0x80 : code);
}

/// Unlike `clamp`, it keeps a NaN.
TILE_INLINE tile_floats tile_limit(tile_floats x, float largest) {
  return x > largest ? largest : x < -largest ? -largest : x;
}

TILE_INLINE tile_uints tile_encode_integer(int type, tile_ints x) {
  if (type == tile_type_i8) x = clamp(x, (tile_ints)-128, (tile_ints)127);
  if (type == tile_type_u8) x = clamp(x, (tile_ints)0, (tile_ints)255);
  return TILE_AS(uint, x);
}

/// To any type of 8 to 32 bits but e8m0, rounding to nearest. Integers always saturate, and 8-bit
/// floats if asked. Bits above the code's own are arbitrary.
TILE_INLINE tile_uints tile_encode(int type, tile_floats x, bool saturates) {
  const tile_uints bits = TILE_AS(uint, x);
  if (TILE_IS_INTEGER(type)) {
    const tile_ints whole =
        TILE_CONVERT(int, rint(x == x ? clamp(x, -0x1p31f, 0x1.FFFFFEp30f) : 0.0f));
    return tile_encode_integer(type, x >= 0x1p31f ? INT_MAX : whole);
  }
  switch (type) {
    case tile_type_f16: {
      TILE_WIDE(ushort) halves;
      TILE_JOIN(TILE_WIDE(vstore_half), _rte)(x, 0, (half*)&halves);
      return TILE_CONVERT(uint, halves);
    }
    case tile_type_bf16:
      return x == x ? (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16 : 0x7FC0u;
    case tile_type_tf32:
      return x == x ? (bits + 0x1000u) & ~0x1FFFu : bits;
    case tile_type_e4m3:
      return tile_encode_float8(saturates ? tile_limit(x, 448) : x, 3, 0x7F);
    case tile_type_e5m2:
      return tile_encode_float8(saturates ? tile_limit(x, 57344) : x, 2, 0x7C);
    case tile_type_hif8:
      return tile_encode_hif8(saturates ? tile_limit(x, 32768) : x);
    default:
      return bits;
  }
}

#endif
