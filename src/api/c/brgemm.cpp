// The batch-reduce kernel in the C interface.
#include "tilemul/brgemm.hpp"

#include "api/c/arguments.hpp"

using namespace tilemul;
using namespace tilemul::c_api;

struct tilemul_brgemm {  // NOLINT(readability-identifier-naming): named by the C header
  Brgemm kernel;
};

namespace {

BlockPlaces places_of(const tilemul_blocks* given, std::int64_t count, const char* name) {
  if (count <= 0) return {};
  const tilemul_blocks& blocks = required(given, name);
  const auto size = static_cast<std::size_t>(count);
  if (blocks.addresses != nullptr) return at_addresses({blocks.addresses, size});
  return blocks.offsets != nullptr ? at_offsets(blocks.base, {blocks.offsets, size})
                                   : at_stride(blocks.base, blocks.stride);
}

}  // namespace

tilemul_status tilemul_brgemm_create(const tilemul_tensor* a, const tilemul_tensor* b,
                                     const tilemul_tensor* c, double beta,
                                     const tilemul_tensor* output, const tilemul_options* options,
                                     tilemul_brgemm** kernel) {
  return create(kernel, "kernel", [&] {
    BrgemmOptions given{.beta = beta, .epilogue = options_of(options)};
    given.determinism = given.epilogue.determinism;
    if (output != nullptr) given.output = output_of(output, "output");
    return tilemul_brgemm{
        {Operand(a, "a").view(), Operand(b, "b").view(), output_of(c, "c"), given}};
  });
}

void tilemul_brgemm_destroy(tilemul_brgemm* kernel) { delete kernel; }

tilemul_status tilemul_brgemm_workspace_bytes(const tilemul_brgemm* kernel, int64_t most_blocks,
                                              size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") = required(kernel, "kernel").kernel.workspace_bytes(most_blocks);
  });
}

tilemul_status tilemul_brgemm_run(const tilemul_brgemm* kernel, int64_t count,
                                  const tilemul_blocks* a, const tilemul_blocks* b, void* c,
                                  void* workspace, size_t workspace_bytes) {
  return guarded([&] {
    required(kernel, "kernel")
        .kernel.run(
            count, places_of(a, count, "a"), places_of(b, count, "b"), c,
            {static_cast<std::byte*>(workspace), workspace != nullptr ? workspace_bytes : 0});
  });
}

tilemul_status tilemul_brgemm_finish(const tilemul_brgemm* kernel, const void* c,
                                     const tilemul_run* run) {
  return guarded([&] { required(kernel, "kernel").kernel.finish(c, tensors_of_run(run)); });
}
