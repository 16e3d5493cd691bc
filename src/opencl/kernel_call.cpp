// Setting a kernel's arguments, and queueing it.
//
// A job travels in a buffer of its own, since OpenCL promises only 1 KiB of arguments.
#include "opencl/kernel_call.hpp"

#include <algorithm>

#include "format/traits.hpp"

namespace tilemul::opencl {

BatchShape shape_of(const Batch& batch) {
  BatchShape shape{batch.rank, {}};
  std::ranges::copy(batch.sizes, shape.sizes);
  return shape;
}

Array KernelCall::use(Array array) {
  if (array.buffer < 0) return array;
  auto found = std::ranges::find(buffers_, array.buffer);
  if (found == buffers_.end()) found = buffers_.insert(found, array.buffer);
  array.buffer = static_cast<int>(found - buffers_.begin());
  return array;
}

cl::Kernel& KernelCall::prepared(int sub_group) {
  const DeviceTraits& target = queue_.target();
  const std::size_t count = buffers_.size() <= 8 ? 8 : 48;
  define("BUFFER_COUNT", count);
  define("FLOAT_BITS", traits(real_type_).bits);
  define(sub_group != 0 ? "TILE_SUB_GROUP" : "TILE_VECTOR",
         sub_group != 0 ? sub_group : target.lanes_of(real_type_));
  if (target.divides_exactly) add_option("-cl-fp32-correctly-rounded-divide-sqrt");
  // Some drivers print their warnings on the caller's standard error.
  cl::Kernel& kernel =
      queue_.kernel({text("#include \"opencl/kernels/", name_, ".cl\"\n"), "-w" + options_}, name_,
                    text("tilemul's ", name_, " kernel"));
  job_buffer_ = cl::Buffer(queue_.context(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, job_.size(),
                           job_.data());
  kernel.setArg(0, job_buffer_);
  for (std::size_t index = 0; index < count; ++index) {
    kernel.setArg(static_cast<cl_uint>(index + 1),
                  index < buffers_.size() ? placer_.buffer(buffers_[index]) : cl::Buffer());
  }
  return kernel;
}

void KernelCall::spread(Index tasks) {
  const cl::Kernel& kernel = prepared(0);
  const DeviceTraits& target = queue_.target();
  const Index group = target.is_cpu ? 1 : std::min<Index>(64, queue_.largest_group(kernel));
  queue_.run(kernel, 0, std::min(ceil_div(tasks, group), Index{32} * target.cores) * group, group);
}

void KernelCall::run_in_groups(Index groups, Index teams, int sub_group) {
  const cl::Kernel& kernel = prepared(sub_group);
  const Index items = std::max(sub_group, 1);
  const Index group =
      std::min(teams, std::min<Index>(256, queue_.largest_group(kernel)) / items) * items;
  queue_.run(kernel, 0, groups * group, group);
}

}  // namespace tilemul::opencl
