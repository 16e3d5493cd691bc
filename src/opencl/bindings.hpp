// The Khronos C++ bindings, for OpenCL 1.2, and their errors as ours.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "base/text.hpp"

namespace tilemul::opencl {

inline const char* meaning_of(cl_int status) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
    case CL_OUT_OF_HOST_MEMORY:
      return "it is out of memory or of another resource";
    case CL_INVALID_COMMAND_QUEUE:
      return "stream is not a cl_command_queue";
    case CL_INVALID_MEM_OBJECT:
      return "a buffer is not a cl_mem";
    case CL_MEM_COPY_OVERLAP:
      return "the source and the target overlap";
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_KERNEL_ARGS:
      return "the arguments do not suit the kernel";
    default:
      return "see cl.h";
  }
}

template <class Action>
auto guarded(const Action& action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    fail("OpenCL's ", error.what(), " failed with status ", error.err(), ": ",
         meaning_of(error.err()));
  }
}

}  // namespace tilemul::opencl
