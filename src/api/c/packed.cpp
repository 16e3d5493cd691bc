// Packed operands and their files in the C interface.
#include <algorithm>

#include "api/c/arguments.hpp"

using namespace tilemul;
using namespace tilemul::c_api;

namespace {

Verify verify_of(int verify) {
  if (verify != TILEMUL_VERIFY_EVERYTHING && verify != TILEMUL_VERIFY_HEADER) {
    fail("verify is ", verify, "; use TILEMUL_VERIFY_EVERYTHING or TILEMUL_VERIFY_HEADER");
  }
  return static_cast<Verify>(verify);
}

}  // namespace

tilemul_status tilemul_pack(const tilemul_tensor* b, tilemul_executor* executor,
                            tilemul_packed** packed) {
  return create(packed, "packed",
                [&] { return pack(Operand(b, "b").view(), executor_of(executor)); });
}

tilemul_status tilemul_quantize_and_pack(const tilemul_tensor* b, const char* format,
                                         int64_t block_rows, int64_t block_columns,
                                         tilemul_executor* executor, tilemul_packed** packed) {
  return create(packed, "packed", [&] {
    QuantizeOptions options{.executor = executor_of(executor)};
    if (block_rows != 0 || block_columns != 0) options.block = Block{block_rows, block_columns};
    return pack(quantize(Operand(b, "b").view(), &required(format, "format"), options),
                options.executor);
  });
}

tilemul_status tilemul_packed_to(const tilemul_packed* packed, const char* device, void* stream,
                                 tilemul_packed** moved) {
  return create(moved, "moved", [&] {
    return required(packed, "packed").packed.to(parse_device(&required(device, "device")), stream);
  });
}

tilemul_status tilemul_pack_product(const tilemul_tensor* a, const tilemul_tensor* b,
                                    tilemul_type type, int as, const tilemul_options* options,
                                    tilemul_packed** packed) {
  return create(packed, "packed", [&] {
    if (as != TILEMUL_PACK_AS_LEFT && as != TILEMUL_PACK_AS_RIGHT)
      fail("as is ", as, "; use TILEMUL_PACK_AS_LEFT or TILEMUL_PACK_AS_RIGHT");
    return pack_product(Operand(a, "a").view(), Operand(b, "b").view(),
                        type_from(type, "the product"), static_cast<PackAs>(as),
                        options_of(options));
  });
}

void tilemul_packed_destroy(tilemul_packed* packed) { delete packed; }

tilemul_status tilemul_packed_save(const tilemul_packed* packed, const char* path) {
  return guarded([&] { required(packed, "packed").packed.save(&required(path, "path")); });
}

tilemul_status tilemul_packed_load(const char* path, int verify, tilemul_packed** packed) {
  return create(packed, "packed",
                [&] { return Packed::load(&required(path, "path"), verify_of(verify)); });
}

tilemul_status tilemul_packed_write(const tilemul_packed* packed, void* buffer, size_t capacity,
                                    size_t* size) {
  return guarded([&] {
    const Packed& source = required(packed, "packed").packed;
    if (buffer != nullptr && capacity < source.file_bytes()) {
      fail("capacity is ", capacity, " but the file takes ", source.file_bytes(),
           " bytes; pass a null buffer to ask for that size");
    }
    required(size, "size") = source.file_bytes();
    if (buffer == nullptr) return;
    auto* next = static_cast<std::byte*>(buffer);
    source.write(
        [&](std::span<const std::byte> piece) { next = std::ranges::copy(piece, next).out; });
  });
}

tilemul_status tilemul_packed_from_bytes(const void* bytes, size_t size, int verify,
                                         tilemul_packed** packed) {
  return create(packed, "packed", [&] {
    const std::span file(&required(static_cast<const std::byte*>(bytes), "bytes"), size);
    return Packed::from_bytes(file, nullptr, verify_of(verify));
  });
}

tilemul_tensor tilemul_packed_tensor(const tilemul_packed* packed) {
  tilemul_tensor tensor = packed != nullptr
                              ? tensor_of(packed->packed.type(), packed->packed.shape())
                              : tilemul_tensor{};
  tensor.data = packed;
  tensor.layout = TILEMUL_PACKED;
  return tensor;
}

const void* tilemul_packed_data(const tilemul_packed* packed) {
  return packed != nullptr && packed->packed.device().is_cpu() ? packed->packed.data() : packed;
}

size_t tilemul_packed_size_bytes(const tilemul_packed* packed) {
  return packed != nullptr ? packed->packed.size_bytes() : 0;
}
