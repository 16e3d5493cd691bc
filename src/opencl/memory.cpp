// The registry of buffers, by address.
#include "opencl/memory.hpp"

#include <sys/mman.h>

#include <map>
#include <mutex>

namespace tilemul::opencl {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<const std::byte*, std::weak_ptr<const Allocation>, std::greater<>> by_address;
  std::map<cl_mem, std::weak_ptr<const Allocation>> by_buffer;
};

/// It is never destroyed, since a static object of the caller's may hold memory.
Registry& registry() {
  static auto* const kept = new Registry();
  return *kept;
}

/// An offset that overshoots by less is still known to be this buffer's, and is refused by name.
constexpr Index margin = 16 * mebibyte;

std::size_t reserved_bytes(Index bytes) { return static_cast<std::size_t>(bytes + (2 * margin)); }

void forget(const Allocation* allocation) {
  const std::unique_ptr<const Allocation> owned(allocation);
  Registry& known = registry();
  const std::scoped_lock lock(known.mutex);
  known.by_address.erase(owned->start - margin);
  // Another thread may have given the buffer a new address meanwhile.
  if (const auto entry = known.by_buffer.find(owned->buffer());
      entry != known.by_buffer.end() && entry->second.expired())
    known.by_buffer.erase(entry);
  munmap(owned->start - margin, reserved_bytes(owned->bytes));
}

/// One buffer has one address, however often it is adopted.
std::shared_ptr<std::byte> address_of(const cl::Buffer& buffer, const cl::CommandQueue& queue) {
  Allocation made{buffer,
                  buffer.getInfo<CL_MEM_CONTEXT>()(),
                  queue,
                  buffer.getInfo<CL_MEM_FLAGS>(),
                  reinterpret_cast<Index>(buffer.getInfo<CL_MEM_HOST_PTR>()) % 128,
                  static_cast<Index>(buffer.getInfo<CL_MEM_SIZE>()),
                  nullptr};
  Registry& known = registry();
  std::shared_ptr<const Allocation> allocation;
  const std::scoped_lock lock(known.mutex);
  if (const auto entry = known.by_buffer.find(buffer()); entry != known.by_buffer.end())
    allocation = entry->second.lock();
  if (!allocation) {
    void* const range = mmap(nullptr, reserved_bytes(made.bytes), PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) throw std::bad_alloc();
    made.start = static_cast<std::byte*>(range) + margin;
    allocation = {new Allocation(std::move(made)), &forget};
    known.by_address[allocation->start - margin] = allocation;
    known.by_buffer[buffer()] = allocation;
  }
  return {allocation, allocation->start};
}

}  // namespace

std::shared_ptr<std::byte> allocate_buffer(const cl::CommandQueue& queue, Index bytes) {
  const auto largest =
      static_cast<Index>(queue.getInfo<CL_QUEUE_DEVICE>().getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  if (bytes > largest) {
    fail("the device cannot allocate ", bytes, " bytes, only ", largest,
         " at once; keep the tensor in the host's memory, from where it is multiplied in blocks");
  }
  return address_of({queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE,
                     static_cast<std::size_t>(std::max<Index>(bytes, 1))},
                    queue);
}

OpenClBackend::Adopted adopt_buffer(const cl::Buffer& buffer) {
  if (buffer.getInfo<CL_MEM_TYPE>() != CL_MEM_OBJECT_BUFFER)
    fail("the cl_mem is an image or a pipe; pass a buffer");
  // A sub-buffer is a part of its parent, which shows when two of them overlap.
  const cl::Memory parent = buffer.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>();
  const std::shared_ptr<std::byte> whole =
      address_of(parent() == nullptr ? buffer : cl::Buffer(parent(), true), {});
  return {{whole, whole.get() + buffer.getInfo<CL_MEM_OFFSET>()},
          static_cast<Index>(buffer.getInfo<CL_MEM_SIZE>())};
}

std::shared_ptr<const Allocation> allocation_at(const void* pointer) {
  const auto* const address = static_cast<const std::byte*>(pointer);
  Registry& known = registry();
  // If this is its last holder, it must be let go after the lock.
  std::shared_ptr<const Allocation> nearest;
  const std::scoped_lock lock(known.mutex);
  if (const auto entry = known.by_address.lower_bound(address); entry != known.by_address.end())
    nearest = entry->second.lock();
  return nearest && address - nearest->start < nearest->bytes + margin ? nearest : nullptr;
}

void require_context(std::string_view name, const Allocation& allocation, cl_context context) {
  if (allocation.context != context) {
    fail(name,
         " is a buffer of another OpenCL context; pass a queue of that context as the stream");
  }
}

void require_reachable(std::string_view name, const void* pointer, Extent extent,
                       cl_context context, Access access) {
  const std::shared_ptr<const Allocation> allocation = allocation_at(pointer);
  if (!allocation || extent.empty()) return;
  require_context(name, *allocation, context);
  const Index offset = static_cast<const std::byte*>(pointer) - allocation->start;
  if (offset + extent.begin < 0 || offset + extent.end > allocation->bytes) {
    fail(name, " takes bytes ", offset + extent.begin, " to ", offset + extent.end,
         " of a buffer of ", allocation->bytes, "; check its offset, shape and strides");
  }
  if (access.writes && (allocation->flags & CL_MEM_READ_ONLY) != 0)
    fail(name, " is written, but its buffer is CL_MEM_READ_ONLY; make it CL_MEM_READ_WRITE");
  if (access.reads && (allocation->flags & CL_MEM_WRITE_ONLY) != 0)
    fail(name, " is read, but its buffer is CL_MEM_WRITE_ONLY; make it CL_MEM_READ_WRITE");
}

}  // namespace tilemul::opencl
