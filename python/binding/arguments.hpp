// From the Python arguments of one call to views and options, which live as long as this does.
#pragma once

#include <forward_list>
#include <optional>
#include <vector>

#include "array.hpp"

namespace tilemul::python {

/// The type that a name, a NumPy dtype or a PyTorch dtype stands for.
Type type_named(nb::handle given, const char* name);

/// A float, an int, or anything else that Python can make a float of without losing a part.
double number_of(nb::handle given, const char* name);
std::string_view text_of(nb::handle given, const char* name);
void require_operand_type(const ConstView& view, const char* name);

class Arguments {
 public:
  /// Without `takes_gpus`, an array in a GPU's memory is refused.
  explicit Arguments(bool takes_gpus = false) : takes_gpus_(takes_gpus) {}

  /// An array, a `Quantized` or a `Packed`.
  ConstView operand(nb::handle given, const char* name);
  View output(nb::handle given, const char* name);
  /// None, a number or an array. Booleans count as 0 and 1.
  Parameter parameter(nb::handle given, const char* name);
  void post_ops(nb::handle given, PostOps& list);

  /// Where to write a result, in the family of the operands. `deliver` then finishes it.
  [[nodiscard]] Array make(Type type, const Dims& shape) const;
  [[nodiscard]] nb::object deliver(const Array& made, Type type) const;
  /// Tells autograd that a tensor given to `output` has changed.
  void note_output_written() const;

  /// Raises if a product of these arguments would silently lose a gradient.
  void require_no_gradient() const;
  /// PyTorch's threads if any argument is its tensor; otherwise null, which is the pool.
  [[nodiscard]] Executor* executor() const;

  /// That of the first array or packed operand that is on a GPU.
  [[nodiscard]] Device device() const { return device_; }
  /// A PyTorch tensor on that device, or null.
  [[nodiscard]] nb::handle tensor_on_gpu() const { return tensor_on_gpu_; }
  /// Whether another library's array is on a GPU. Its streams are unknown.
  [[nodiscard]] bool has_foreign_on_gpu() const { return has_foreign_on_gpu_; }
  [[nodiscard]] bool has_output_on_gpu() const { return has_output_on_gpu_; }

 private:
  void note_device(Device device, const char* name);
  Array hold(Array array, const char* name);
  void hold(nb::object object);
  void offer_family(const Array& array, int claim);
  ConstView quantized(const nb::tuple& parts, const char* name);
  PostOp post_op_of(nb::handle given);

  // Another thread may drop the caller's references while the GIL is released.
  std::array<nb::object, 6> first_held_;
  std::size_t held_count_ = 0;
  std::vector<nb::object> more_held_;
  std::forward_list<Quantized> quantized_;

  nb::handle like_;
  Family like_family_ = Family::numpy;
  int like_claim_ = 0;
  nb::handle written_tensor_;
  const char* needs_gradient_ = nullptr;
  bool has_tensor_ = false;
  bool takes_gpus_;
  Device device_;
  nb::handle tensor_on_gpu_;
  bool has_foreign_on_gpu_ = false;
  bool has_output_on_gpu_ = false;
};

/// Runs `work` without the GIL, unless it is too little to be worth taking that back: beside a busy
/// thread, that can take 5 ms.
template <class Work>
auto without_gil(double operations, const Work& work) {
  // A few microseconds.
  constexpr double least = 1 << 15;
  std::optional<nb::gil_scoped_release> released;
  if (operations > least) released.emplace();
  return work();
}

inline double element_count(const Dims& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

}  // namespace tilemul::python
