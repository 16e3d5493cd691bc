// Building and queueing a tile kernel.
//
// A kernel's pointers arrive as buffers and offsets, so a second kernel is added that joins them.
#include "opencl/tile_launch.hpp"

#include <fstream>
#include <iterator>

namespace tilemul::opencl {
namespace {

constexpr const char* entry_name = "tile_entry";

std::string source_of(const tile::SourceKernel& kernel, std::string_view given) {
  if (!given.empty()) return std::string(given);
  std::ifstream file(kernel.file);
  if (!file) {
    fail("kernel ", kernel.name, " was in ", kernel.file,
         ", which cannot be read; pass its text as source");
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string entry_of(const tile::SourceKernel& kernel) {
  std::string parameters;
  std::string arguments;
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const char* const type = kernel.arguments[index].type;
    parameters += type != nullptr
                      ? text(", ", type, " tile_", index)
                      : text(", __global uchar* tile_", index, ", long tile_offset_", index);
    arguments += type != nullptr
                     ? text(", tile_", index)
                     : text(", (__global void*)(tile_", index, " + tile_offset_", index, ")");
  }
  return text("\n__kernel TILE_KERNEL_ATTRIBUTES void ", entry_name, "(long4 tile_grid", parameters,
              ") {\n  ", kernel.name, "(tile_grid", arguments, ");\n}\n");
}

/// The work-items that hold one tile, and the options that tell tile.cl so.
struct Team {
  Index items;
  std::string options;
};

Team team_on(const DeviceTraits& target) {
  if (target.sub_group != 0)
    return {target.sub_group, text("-DTILE_SUB_GROUP=", target.sub_group, " ", more_registers)};
  if (target.is_cpu) return {1, text("-DTILE_VECTOR=", target.lanes)};
  return {16, "-DTILE_VECTOR=4 -DTILE_ITEMS_DOWN=4 -DTILE_ITEMS_ACROSS=4"};
}

void set_arguments(cl::Kernel& entry, const tile::SourceKernel& kernel, cl_context context) {
  cl_uint next = 1;
  for (const tile::SourceArgument& argument : kernel.arguments) {
    if (argument.type != nullptr) {
      entry.setArg(next++, argument.bytes, argument.value);
      continue;
    }
    const std::string name =
        text("argument ", &argument - kernel.arguments.data() + 1, " of ", kernel.name);
    const std::shared_ptr<const Allocation> allocation = allocation_at(argument.value);
    if (argument.value != nullptr && !allocation)
      fail(name, " is not in the device's memory; point it into a DeviceMemory");
    if (allocation) require_context(name, *allocation, context);
    entry.setArg(next++, allocation ? allocation->buffer : cl::Buffer());
    entry.setArg(next++, cl_long{allocation ? static_cast<const std::byte*>(argument.value) -
                                                  allocation->start
                                            : 0});
  }
}

}  // namespace

void launch_tiles(Queue& queue, const tile::Grid& grid, const tile::SourceKernel& kernel,
                  const tile::LaunchOptions& options) {
  const Team team = team_on(queue.target());
  const auto lock = queue.lock();
  cl::Kernel& entry =
      queue.kernel({source_of(kernel, options.source) + entry_of(kernel), "-w " + team.options},
                   entry_name, kernel.file);
  const Index most = queue.largest_group(entry) / team.items;
  if (options.local_size > most)
    fail("local_size is ", options.local_size, "; use up to ", most, " for this kernel and device");
  const Index usual = queue.target().is_cpu ? 1 : std::clamp<Index>(64 / team.items, 1, most);
  const Index teams = options.local_size != 0 ? options.local_size : usual;
  entry.setArg(
      0, cl_long4{{grid.tile_rows, grid.tile_columns, grid.tiles_down(), grid.tiles_across()}});
  set_arguments(entry, kernel, queue.context()());
  // OpenCL 1.2 has no ragged last group, so that is a launch of its own.
  const Index in_groups = round_down(grid.tiles(), teams) * team.items;
  const Index rest = grid.tiles() % teams * team.items;
  if (in_groups > 0) queue.run(entry, 0, in_groups, teams * team.items);
  if (rest > 0) queue.run(entry, in_groups, rest, rest);
  queue.commands().flush();
}

}  // namespace tilemul::opencl
