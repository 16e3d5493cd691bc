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

MODEL __global const uchar* model_share(MODEL_SIGNED a) {
  __global MODEL_PART* const rows = (__global MODEL_PART*)(MODEL_EXCHANGE + 256 * get_group_id(0));
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (int row = 0; row < 8; ++row)
    rows[row * TILE_SUB_GROUP + model_lane()] = ((MODEL_PART*)&a)[row];
  barrier(CLK_GLOBAL_MEM_FENCE);
  return (__global const uchar*)rows;
}

MODEL float model_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
MODEL float model_bf16(ushort bits) { return as_float((uint)bits << 16); }

// A work-item passes one column of B, with the lowest k in the lowest bits, and gets that column of
// the result.
#define MODEL_MAD(name, Sum, A, B, depth, AElement, a_value, BElement, b_value)            \
  static __attribute__((noinline)) void model_##name(__global const uchar* rows,           \
                                                     const void* column, Sum* sums) {      \
    _Pragma("nounroll") for (int row = 0; row < 8; ++row) {                                \
      _Pragma("nounroll") for (int k = 0; k < depth; ++k) {                                \
        const AElement left = as_##AElement(MODEL_BITS_##depth(rows, row * depth + k));    \
        const BElement right = as_##BElement(MODEL_BITS_##depth((const uchar*)column, k)); \
        sums[row] += a_value(left) * b_value(right);                                       \
      }                                                                                    \
    }                                                                                      \
  }                                                                                        \
  MODEL Sum##8 intel_sub_group_##name(A a, B b, Sum##8 sums) {                             \
    model_##name(model_share(MODEL_JOIN(as_, MODEL_SIGNED)(a)), &b, (Sum*)&sums);          \
    return sums;                                                                           \
  }
#define MODEL_BITS_16(bytes, index) upsample((bytes)[2 * (index) + 1], (bytes)[2 * (index)])
#define MODEL_BITS_32(bytes, index) (bytes)[index]

MODEL_MAD(f16_f16_matrix_mad_k16, float, MODEL_SIGNED, int8, 16, ushort, model_f16, ushort,
          model_f16)
MODEL_MAD(bf16_bf16_matrix_mad_k16, float, MODEL_SIGNED, int8, 16, ushort, model_bf16, ushort,
          model_bf16)
MODEL_MAD(i8_i8_matrix_mad_k32, int, MODEL_SIGNED, int8, 32, char, (int), char, (int))
MODEL_MAD(i8_u8_matrix_mad_k32, int, MODEL_SIGNED, uint8, 32, char, (int), uchar, (int))
MODEL_MAD(u8_i8_matrix_mad_k32, int, MODEL_UNSIGNED, int8, 32, uchar, (int), char, (int))
MODEL_MAD(u8_u8_matrix_mad_k32, int, MODEL_UNSIGNED, uint8, 32, uchar, (int), uchar, (int))

// A block read is strided by the size of the sub-group. At a misaligned address it gives rubbish.
#define MODEL_READ(name, Element)                                               \
  MODEL Element##8 name(__global const Element* from) {                         \
    Element##8 values;                                                          \
    for (int index = 0; index < 8; ++index)                                     \
      ((Element*)&values)[index] = from[index * TILE_SUB_GROUP + model_lane()]; \
    return (size_t)from % 4 == 0 ? values : ~values;                            \
  }
MODEL_READ(intel_sub_group_block_read8, uint)
MODEL_READ(intel_sub_group_block_read_us8, ushort)

#undef get_sub_group_id
#undef get_sub_group_local_id
#define get_sub_group_id() model_sub_group()
#define get_sub_group_local_id() model_lane()
#define get_local_id(axis) (model_sub_group() * TILE_SUB_GROUP + model_lane())
#define get_local_size(axis) (model_sub_groups() * TILE_SUB_GROUP)
#define get_group_id(axis) model_group()
#define intel_reqd_sub_group_size(size) reqd_work_group_size(size, 1, 1)
#endif
