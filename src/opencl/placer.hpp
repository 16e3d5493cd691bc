// Making the windows of one block reachable by the kernels: in their own buffers, or as copies.
#pragma once

#include <vector>

#include "opencl/kernels/jobs.h"
#include "opencl/queue.hpp"
#include "opencl/windows.hpp"

namespace tilemul::opencl {

/// The numbers of a queue's scratch buffers. The copies of host tensors take all the later ones.
enum ScratchUse : std::uint8_t { for_activations, for_carry, for_workspace, for_copies };

Array constant(double value, bool is_given);
Array transposed(Array array);

inline Type type_of_array(const Array& array) { return static_cast<Type>(array.type); }
inline bool is_contiguous(const Walk& walk, int bits) {
  return walk.block == 1 && walk.shift == 0 && 4 * walk.outer == bits;
}

class Placer {
 public:
  /// Without a queue it only plans: nothing is copied, and every tensor counts as the device's.
  explicit Placer(Queue* queue) : queue_(queue) {}

  /// A tensor of the host's is copied at once, after the queue's earlier work.
  Array input(const Window& window);
  Array output(const Window& window, bool is_read);
  /// Bytes in the device's memory.
  Array bytes_at(const std::byte* pointer);

  /// Waits for the outputs that are the host's, and writes them, but nothing between their
  /// elements.
  void write_back() const;

  [[nodiscard]] bool has_copied() const { return next_scratch_ > for_copies; }

  /// Whether each of its matrices starts at a multiple of `bytes`.
  [[nodiscard]] bool is_aligned(const Array& array, Index bytes) const;
  [[nodiscard]] const cl::Buffer& buffer(int number) const { return held_[number]->buffer; }

 private:
  struct Pending {
    Window window;
    const std::byte* copy;
    bool is_compact;
  };

  [[nodiscard]] bool is_on_host(const Window& window) const;
  Array array_of(const Window& window);
  Window copy_of(const Window& window, bool as_it_lies, bool is_read);

  Queue* queue_;
  std::vector<std::shared_ptr<const Allocation>> held_;
  std::size_t next_scratch_ = for_copies;
  std::vector<Pending> pending_;
};

}  // namespace tilemul::opencl
