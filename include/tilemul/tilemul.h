/* The C interface of tilemul. It is C99, and each function means what its C++ namesake does. */
#ifndef TILEMUL_TILEMUL_H
#define TILEMUL_TILEMUL_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#define TILEMUL_C_API __attribute__((visibility("default")))
#define TILEMUL_MAX_RANK 12

#ifdef __cplusplus
extern "C" {
#endif

/* Any status but the first leaves every output untouched. */
typedef enum tilemul_status {
  TILEMUL_OK,
  TILEMUL_BAD_INPUT,
  /* The output shares memory with an input. */
  TILEMUL_OVERLAP,
  TILEMUL_OUT_OF_MEMORY,
  TILEMUL_INTERNAL_ERROR
} tilemul_status;

/* The message of this thread's last failure, valid until its next one. */
TILEMUL_C_API const char* tilemul_last_error(void);
TILEMUL_C_API const char* tilemul_version(void);

/* ---- Tensors ---- */

/* Zero is no type, so that a tensor whose type was never set is refused. */
/* clang-format off */
enum {
  TILEMUL_F64 = 1, TILEMUL_F32, TILEMUL_F16, TILEMUL_BF16,
  TILEMUL_E4M3, TILEMUL_E5M2, TILEMUL_HIF8, TILEMUL_E2M1, TILEMUL_E8M0,
  TILEMUL_I32, TILEMUL_I8, TILEMUL_U8, TILEMUL_I4, TILEMUL_U4
};
/* clang-format on */
typedef int32_t tilemul_type;

enum {
  /* Contiguous. 4-bit codes lie two to a byte, low half first, and each row starts a new byte. */
  TILEMUL_ROW_MAJOR,
  /* `strides` count elements. */
  TILEMUL_STRIDED,
  /* `strides` count bytes. 4-bit codes lie one to a byte. */
  TILEMUL_BYTE_STRIDED,
  TILEMUL_NZ,
  TILEMUL_ZN,
  /* `data` is a tilemul_packed, which brings its own type, shape and scales. */
  TILEMUL_PACKED,
  /* `number` stands for a scale, a zero point or a post-op's operand. */
  TILEMUL_NUMBER
};

typedef struct tilemul_packed tilemul_packed;
typedef struct tilemul_quantization tilemul_quantization;

/* It owns nothing, and is read only during the call that it is passed to. */
typedef struct tilemul_tensor {
  /* Written through only where the tensor is an output. */
  const void* data;
  tilemul_type type;
  int32_t layout;
  int32_t rank;
  /* If not zero, the last two axes of all that is described here are exchanged. */
  int32_t transposed;
  int64_t shape[TILEMUL_MAX_RANK];
  int64_t strides[TILEMUL_MAX_RANK];
  double number;
  const tilemul_quantization* quantization;
} tilemul_tensor;

/* value = (code - zero_point) * scale * global_scale. Any may be null; a block size of 0 is 1. */
struct tilemul_quantization {
  const tilemul_tensor* scale;
  const tilemul_tensor* zero_point;
  const tilemul_tensor* global_scale;
  int64_t block_rows;
  int64_t block_columns;
};

TILEMUL_C_API tilemul_tensor tilemul_vector(const void* data, tilemul_type type, int64_t size);
TILEMUL_C_API tilemul_tensor tilemul_matrix(const void* data, tilemul_type type, int64_t rows,
                                            int64_t columns);
TILEMUL_C_API tilemul_tensor tilemul_number(double number);
/* Its type and shape are filled in, for the caller to read. */
TILEMUL_C_API tilemul_tensor tilemul_packed_tensor(const tilemul_packed* packed);
TILEMUL_C_API tilemul_tensor tilemul_transposed(tilemul_tensor tensor);

/* The bytes that a row-major, NZ or ZN tensor takes, padding included. */
TILEMUL_C_API tilemul_status tilemul_storage_bytes(const tilemul_tensor* tensor, size_t* bytes);

/* ---- Threads ---- */

typedef struct tilemul_executor tilemul_executor;
typedef void (*tilemul_task)(void* task_data, int index);
/* Must call task(task_data, i) once for each i below `count`, in any order and on any threads, and
   return when all have finished. */
typedef void (*tilemul_run_tasks)(void* context, int count, tilemul_task task, void* task_data);

TILEMUL_C_API tilemul_status tilemul_executor_create(int workers, tilemul_run_tasks run,
                                                     void* context, tilemul_executor** executor);
/* Like every destroy function, it accepts null. It leaves a built-in executor alone. */
TILEMUL_C_API void tilemul_executor_destroy(tilemul_executor* executor);
TILEMUL_C_API tilemul_executor* tilemul_serial_executor(void);
TILEMUL_C_API tilemul_executor* tilemul_pool_executor(void);
/* Null unless the process has loaded an OpenMP runtime. */
TILEMUL_C_API tilemul_executor* tilemul_openmp_executor(void);
/* Null restores the pool. */
TILEMUL_C_API void tilemul_set_default_executor(tilemul_executor* executor);
/* The size of the pool. Zero restores the default. */
TILEMUL_C_API tilemul_status tilemul_set_num_threads(int count);
TILEMUL_C_API tilemul_status tilemul_get_num_threads(int* count);

/* ---- Options ---- */

typedef struct tilemul_post_op {
  /* Such as "gelu", "clip" or "mul". */
  const char* name;
  /* Those past `number_count` get their usual values. */
  double numbers[2];
  int32_t number_count;
  /* For "sum": the type that the old C is read as, or zero for its own. */
  tilemul_type old_type;
  const tilemul_tensor* operand;
  /* For "select". */
  const tilemul_tensor* condition;
} tilemul_post_op;

enum { TILEMUL_PRECISION_FULL, TILEMUL_PRECISION_TF32, TILEMUL_PRECISION_INT8 };
enum { TILEMUL_DETERMINISM_DEFAULT, TILEMUL_REPEATABLE, TILEMUL_INVARIANT, TILEMUL_PORTABLE };
enum { TILEMUL_SCHEDULE_AUTO, TILEMUL_DATA_PARALLEL, TILEMUL_SPLIT_K, TILEMUL_STREAM_K };

/* Start from tilemul_default_options(). Later releases add members at the end. */
typedef struct tilemul_options {
  size_t size;
  double alpha;
  double beta;
  const tilemul_tensor* bias;
  const tilemul_post_op* post_ops;
  size_t post_op_count;
  const tilemul_tensor* out_scale;
  const tilemul_tensor* out_zero_point;
  int32_t no_saturation;
  int32_t precision;
  int32_t determinism;
  int32_t schedule;
  int32_t threads;
  /* Zero. It takes the place of padding, which a later member could not rely on. */
  int32_t reserved;
  tilemul_executor* executor;
  /* "cuda[:N]" or "opencl[:N]"; null is "cpu". `stream` is a cudaStream_t or a cl_command_queue. */
  const char* device;
  void* stream;
} tilemul_options;

static inline tilemul_options tilemul_default_options(void) {
  const tilemul_options options = {
      sizeof options, 1.0, 0.0, NULL, NULL, 0, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL};
  return options;
}

/* ---- Products. Wherever `options` or `executor` is an argument, it may be null. ---- */

TILEMUL_C_API tilemul_status tilemul_matmul(const tilemul_tensor* a, const tilemul_tensor* b,
                                            const tilemul_tensor* c,
                                            const tilemul_options* options);

/* `weights` is one tensor [E, K, N], or an array of E tensors [K, N]. `offsets` has E end rows. */
TILEMUL_C_API tilemul_status tilemul_grouped_matmul(const tilemul_tensor* a,
                                                    const tilemul_tensor* weights,
                                                    const int64_t* offsets, size_t groups,
                                                    const tilemul_tensor* c,
                                                    const tilemul_options* options);

/* Describes a row-major C of the product's shape and usual type. The caller sets its `data`. */
TILEMUL_C_API tilemul_status tilemul_result(const tilemul_tensor* a, const tilemul_tensor* b,
                                            const tilemul_options* options, tilemul_tensor* c);

TILEMUL_C_API tilemul_status tilemul_convert(const tilemul_tensor* source,
                                             const tilemul_tensor* target, int saturate,
                                             tilemul_executor* executor);

/* Waits for the products that were queued on a device's stream. */
TILEMUL_C_API tilemul_status tilemul_synchronize(const char* device, void* stream);

/* ---- Memory on a device ---- */

typedef struct tilemul_memory tilemul_memory;

/* For OpenCL it belongs to the context of `stream`. */
TILEMUL_C_API tilemul_status tilemul_memory_create(const char* device, size_t bytes, void* stream,
                                                   tilemul_memory** memory);
/* Retains a cl_mem of yours, and gives it an address. */
TILEMUL_C_API tilemul_status tilemul_memory_of_opencl(void* buffer, tilemul_memory** memory);
TILEMUL_C_API void tilemul_memory_destroy(tilemul_memory* memory);
/* A tensor's `data`, at any offset. Only on the CPU can it be dereferenced. Null gives null. */
TILEMUL_C_API void* tilemul_memory_data(const tilemul_memory* memory);
/* From or to the memory of `device` or the host. It returns when the copy is complete. */
TILEMUL_C_API tilemul_status tilemul_copy_memory(const char* device, void* target,
                                                 const void* source, size_t bytes, void* stream);

/* ---- Plans ---- */

typedef struct tilemul_plan tilemul_plan;

/* The data of one run. Write it as {.size = sizeof(tilemul_run), .a = ...}; later releases add
   members at the end. A number is part of the plan, and a packed operand brings its own scales. */
typedef struct tilemul_run {
  size_t size;
  /* For a packed operand, its handle or tilemul_packed_data(). */
  const void* a;
  const void* b;
  void* c;
  const void* bias;
  const void *a_scale, *a_zero_point, *a_global_scale;
  const void *b_scale, *b_zero_point, *b_global_scale;
  /* One for each tensor of the post-ops, in order; "select" has its condition first. */
  const void* const* post_ops;
  size_t post_op_tensor_count;
  const void* out_scale;
  const void* out_zero_point;
  /* Null borrows scratch memory from a bounded pool. */
  void* workspace;
  size_t workspace_bytes;
  /* Null is the stream of the plan's options. */
  void* stream;
} tilemul_run;

/* It reads no data, so the tensors' pointers may be null. */
TILEMUL_C_API tilemul_status tilemul_plan_create(const tilemul_tensor* a, const tilemul_tensor* b,
                                                 const tilemul_tensor* c,
                                                 const tilemul_options* options,
                                                 tilemul_plan** plan);
TILEMUL_C_API void tilemul_plan_destroy(tilemul_plan* plan);
TILEMUL_C_API tilemul_status tilemul_plan_run(const tilemul_plan* plan, const tilemul_run* run);
/* These give 0, 0 and "" for a null plan. The summary lives as long as the plan. */
TILEMUL_C_API size_t tilemul_plan_workspace_bytes(const tilemul_plan* plan);
TILEMUL_C_API int tilemul_plan_workers(const tilemul_plan* plan);
TILEMUL_C_API const char* tilemul_plan_summary(const tilemul_plan* plan);

/* ---- Batch-reduce: C = beta * C + A[0] B[0] + A[1] B[1] + ..., on the calling thread ---- */

typedef struct tilemul_brgemm tilemul_brgemm;

/* Block i starts at addresses[i]; if that list is null, offsets[i] bytes from `base`; and if both
   are, i * stride bytes from it. A packed block's address is from tilemul_packed_data(). */
typedef struct tilemul_blocks {
  const void* base;
  int64_t stride;
  const int64_t* offsets;
  const void* const* addresses;
} tilemul_blocks;

/* `a` and `b` describe one block, and no data is read. `output` may be null; if it is not,
   `options` has the epilogue that leads there. They also have the determinism. */
TILEMUL_C_API tilemul_status tilemul_brgemm_create(const tilemul_tensor* a, const tilemul_tensor* b,
                                                   const tilemul_tensor* c, double beta,
                                                   const tilemul_tensor* output,
                                                   const tilemul_options* options,
                                                   tilemul_brgemm** kernel);
TILEMUL_C_API void tilemul_brgemm_destroy(tilemul_brgemm* kernel);
TILEMUL_C_API tilemul_status tilemul_brgemm_workspace_bytes(const tilemul_brgemm* kernel,
                                                            int64_t most_blocks, size_t* bytes);
TILEMUL_C_API tilemul_status tilemul_brgemm_run(const tilemul_brgemm* kernel, int64_t count,
                                                const tilemul_blocks* a, const tilemul_blocks* b,
                                                void* c, void* workspace, size_t workspace_bytes);
/* `run` has the epilogue's tensors, with the output as its `c`. */
TILEMUL_C_API tilemul_status tilemul_brgemm_finish(const tilemul_brgemm* kernel, const void* c,
                                                   const tilemul_run* run);

/* ---- Packed operands ---- */

enum { TILEMUL_VERIFY_EVERYTHING, TILEMUL_VERIFY_HEADER };
enum { TILEMUL_PACK_AS_LEFT, TILEMUL_PACK_AS_RIGHT };

/* `b` is [..., K, N]. For a left operand, pack its transpose and transpose the result. */
TILEMUL_C_API tilemul_status tilemul_pack(const tilemul_tensor* b, tilemul_executor* executor,
                                          tilemul_packed** packed);
/* Quantizes floats to a format such as "int4" or "mxfp4", then packs them. Block sizes of 0 and 0
   are the format's usual groups along K; groups of 64 are 64 and 1. */
TILEMUL_C_API tilemul_status tilemul_quantize_and_pack(const tilemul_tensor* b, const char* format,
                                                       int64_t block_rows, int64_t block_columns,
                                                       tilemul_executor* executor,
                                                       tilemul_packed** packed);
/* A new handle, to the same operand in that device's memory. For OpenCL, `stream` chooses the
   context. */
TILEMUL_C_API tilemul_status tilemul_packed_to(const tilemul_packed* packed, const char* device,
                                               void* stream, tilemul_packed** moved);
/* The result of tilemul_matmul(), packed on its device as an operand of the next product. */
TILEMUL_C_API tilemul_status tilemul_pack_product(const tilemul_tensor* a, const tilemul_tensor* b,
                                                  tilemul_type type, int as,
                                                  const tilemul_options* options,
                                                  tilemul_packed** packed);
TILEMUL_C_API void tilemul_packed_destroy(tilemul_packed* packed);

TILEMUL_C_API tilemul_status tilemul_packed_save(const tilemul_packed* packed, const char* path);
TILEMUL_C_API tilemul_status tilemul_packed_load(const char* path, int verify,
                                                 tilemul_packed** packed);
/* Sets `size` to that of the file, and unless `buffer` is null writes the file's bytes there. */
TILEMUL_C_API tilemul_status tilemul_packed_write(const tilemul_packed* packed, void* buffer,
                                                  size_t capacity, size_t* size);
/* The bytes are not copied, and must outlive the result. */
TILEMUL_C_API tilemul_status tilemul_packed_from_bytes(const void* bytes, size_t size, int verify,
                                                       tilemul_packed** packed);
/* These give null and 0 for a null operand. The data of one on a GPU is its handle. */
TILEMUL_C_API const void* tilemul_packed_data(const tilemul_packed* packed);
TILEMUL_C_API size_t tilemul_packed_size_bytes(const tilemul_packed* packed);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
#endif
