// Intel's sub-group built-ins in plain OpenCL C, after the Khronos specifications of
// cl_intel_subgroup_matrix_multiply_accumulate, cl_intel_subgroups and cl_intel_subgroups_short.
// It shares nothing with tile.cl. Work-items exchange their parts of A through memory.
#ifdef TILE_SUB_GROUP
#define cl_intel_subgroup_matrix_multiply_accumulate 1
#define MODEL static __attribute__((overloadable, unused))

MODEL uint model_lane(void) { return get_local_id(0); }
MODEL uint model_sub_groups(void) { return get_global_offset(1); }
MODEL uint model_sub_group(void) { return get_group_id(0) % model_sub_groups(); }
MODEL size_t model_group(void) { return get_group_id(0) / model_sub_groups(); }

// Each row of A is 256 bits, of which work-item 0 passes the lowest.
#if TILE_SUB_GROUP == 8
#define MODEL_PART int
#else
#define MODEL_PART short
#endif
#define MODEL_JOIN_NOW(first, second) first##second
#define MODEL_JOIN(first, second) MODEL_JOIN_NOW(first, second)
#define MODEL_SIGNED MODEL_JOIN(MODEL_PART, 8)
#define MODEL_UNSIGNED MODEL_JOIN(u, MODEL_SIGNED)

MODEL __global const uint8* model_share(MODEL_SIGNED a) {
  __global MODEL_PART* const rows = (__global MODEL_PART*)(MODEL_EXCHANGE + 256 * get_group_id(0));
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (int row = 0; row < 8; ++row)
    rows[row * TILE_SUB_GROUP + model_lane()] = ((MODEL_PART*)&a)[row];
  barrier(CLK_GLOBAL_MEM_FENCE);
  return (__global const uint8*)rows;
}

// The 256 bits of a row or a column, as the values of k in order.
MODEL float16 model_f16(uint8 bits) { return vload_half16(0, (const half*)&bits); }
MODEL float16 model_bf16(uint8 bits) { return as_float16(convert_uint16(as_ushort16(bits)) << 16); }
MODEL int16 model_i8(uint4 bits) { return convert_int16(as_char16(bits)); }
MODEL int16 model_u8(uint4 bits) { return convert_int16(as_uchar16(bits)); }
#define MODEL_PRODUCTS_16(a_values, a, b_values, b) a_values(a) * b_values(b)
#define MODEL_PRODUCTS_32(a_values, a, b_values, b) \
  a_values((a).lo) * b_values((b).lo) + a_values((a).hi) * b_values((b).hi)

// A work-item passes one column of B, with the lowest k in the lowest bits, and gets that column of
// the result.
#define MODEL_MAD(a_type, b_type, depth, Sum, A, B)                                               \
  MODEL Sum##8 intel_sub_group_##a_type##_##b_type##_matrix_mad_k##depth(A a, B b, Sum##8 sums) { \
    __global const uint8* const rows = model_share(MODEL_JOIN(as_, MODEL_SIGNED)(a));             \
    for (int row = 0; row < 8; ++row) {                                                           \
      const Sum##16 products =                                                                    \
          MODEL_PRODUCTS_##depth(model_##a_type, rows[row], model_##b_type, as_uint8(b));         \
      const Sum##4 four = products.lo.lo + products.lo.hi + products.hi.lo + products.hi.hi;      \
      ((Sum*)&sums)[row] += four.x + four.y + four.z + four.w;                                    \
    }                                                                                             \
    return sums;                                                                                  \
  }

MODEL_MAD(f16, f16, 16, float, MODEL_SIGNED, int8)
MODEL_MAD(bf16, bf16, 16, float, MODEL_SIGNED, int8)
MODEL_MAD(i8, i8, 32, int, MODEL_SIGNED, int8)
MODEL_MAD(i8, u8, 32, int, MODEL_SIGNED, uint8)
MODEL_MAD(u8, i8, 32, int, MODEL_UNSIGNED, int8)
MODEL_MAD(u8, u8, 32, int, MODEL_UNSIGNED, uint8)

// A block read is strided by the size of the sub-group. At a misaligned address it gives rubbish.
#define MODEL_READ(name, Element)                                       \
  MODEL Element name(__global const Element* from) {                    \
    return (size_t)from % 4 == 0 ? from[model_lane()] : 0x7777;         \
  }                                                                     \
  MODEL Element##8 name##8(__global const Element* from) {              \
    Element##8 values;                                                  \
    for (int index = 0; index < 8; ++index)                             \
      ((Element*)&values)[index] = name(from + index * TILE_SUB_GROUP); \
    return values;                                                      \
  }
MODEL_READ(model_read, uint)
MODEL_READ(model_read_us, ushort)

#undef get_sub_group_id
#undef get_sub_group_local_id
#define sub_group_barrier(flags) barrier(flags)
#define intel_sub_group_block_read model_read
#define intel_sub_group_block_read8 model_read8
#define intel_sub_group_block_read_us model_read_us
#define intel_sub_group_block_read_us8 model_read_us8
#define get_sub_group_id() model_sub_group()
#define get_sub_group_local_id() model_lane()
#define get_local_id(axis) (model_sub_group() * TILE_SUB_GROUP + model_lane())
#define get_local_size(axis) (model_sub_groups() * TILE_SUB_GROUP)
#define get_group_id(axis) model_group()
#define intel_reqd_sub_group_size(size) reqd_work_group_size(size, 1, 1)
#endif
