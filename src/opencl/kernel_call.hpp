// Queueing one of the back end's own kernels.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "opencl/placer.hpp"

namespace tilemul::opencl {

BatchShape shape_of(const Batch& batch);

class KernelCall {
 public:
  /// `name` is that of the kernel and of its file.
  KernelCall(Queue& queue, const Placer& placer, const char* name, Type real_type)
      : queue_(queue), placer_(placer), name_(name), real_type_(real_type) {}

  /// The array with the number that its buffer has among this call's arguments.
  [[nodiscard]] Array use(Array array);

  template <class Job>
  void append(const Job& job, std::size_t bytes = sizeof(Job)) {
    const std::span all(reinterpret_cast<const std::byte*>(&job), bytes);
    job_.insert(job_.end(), all.begin(), all.end());
  }

  template <class Value>
  void define(const char* macro, const Value& value) {
    options_ += text(" -D", macro, "=", value);
  }

  void add_option(std::string_view option) { options_ += text(" ", option); }

  /// For a kernel that shares out `tasks` among any number of work-items.
  void spread(Index tasks);
  /// With groups of up to `teams`, each a sub-group of that size or, if it is zero, one work-item.
  void run_in_groups(Index groups, Index teams, int sub_group);

 private:
  cl::Kernel& prepared(int sub_group);

  Queue& queue_;
  const Placer& placer_;
  const char* name_;
  Type real_type_;
  std::string options_;
  std::vector<int> buffers_;
  std::vector<std::byte> job_;
  cl::Buffer job_buffer_;
};

}  // namespace tilemul::opencl
