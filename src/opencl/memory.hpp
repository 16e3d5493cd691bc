// Addresses for OpenCL's buffers. Each stands for a range of the host's address space that is
// reserved and never mapped, so views, offsets and the checks for overlap work as for any pointer.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "opencl/bindings.hpp"

namespace tilemul::opencl {

struct Allocation {
  cl::Buffer buffer;
  cl_context context;
  /// The queue that we allocated it for; null if it is the caller's.
  cl::CommandQueue queue;
  cl_mem_flags flags;
  /// The low bits of its first byte's real address, where they are not zero.
  Index misalignment;
  Index bytes;
  std::byte* start;
};

std::shared_ptr<std::byte> allocate_buffer(const cl::CommandQueue& queue, Index bytes);
OpenClBackend::Adopted adopt_buffer(const cl::Buffer& buffer);

/// Null for the host's memory.
std::shared_ptr<const Allocation> allocation_at(const void* pointer);

/// Throws, naming it, if the buffer is of another context.
void require_context(std::string_view name, const Allocation& allocation, cl_context context);

/// What a command may do with a tensor.
struct Access {
  bool reads;
  bool writes;
};

/// Throws, naming it, unless the bytes at `pointer` are the host's, or lie in a buffer that the
/// kernels of `context` may use so.
void require_reachable(std::string_view name, const void* pointer, Extent extent,
                       cl_context context, Access access);

}  // namespace tilemul::opencl
