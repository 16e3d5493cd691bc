// The flags and help of the kernel author's commands: `check`, `explain` and `streamk`.
#pragma once

#include "flag_definitions.hpp"

namespace tilemul::cli {

struct KitArguments {
  CheckArguments check;
  ExplainArguments explain;
  StreamkArguments streamk;
  bool passed = true;
};

inline constexpr const char* check_footer = R"(
It exits 0 if every element passes, and 1 if not.

Examples:
  tilemul check c.npy a.npy b.npy --bias bias.npy
  tilemul check out.bin:f16:100x100 a.bin:f16:100x8192 b.bin:f16:8192x100 --tile 32x32 --svg map.svg)";

inline constexpr const char* explain_footer = R"(Examples:
  tilemul explain 1x4096x4096 --b-type bf16 --packed
  tilemul explain 1536x1536x4096 --workers 132 --tile 128x128x64 --svg waves.svg
  tilemul explain 1024x1280x1024 --target ascend950)";

inline constexpr const char* streamk_footer =
    R"(The arguments and files are those of the Stream-K example of Huawei's Blaze library:
  m k n            the sizes, in that order
  transA, transB   true or false (default)
  dtype            float16 (default), bfloat16 or float32
  isHf32           true or false (default); true needs float32
  bias             0 (default) or n
  format           (ND,ND) (default), or (ND,NZ) with a 16-bit dtype
It reads input/input_a.bin, input/input_b.bin and input/bias.bin, and writes output/npu_out.bin.

Example:
  tilemul streamk 100 8192 100 false false float16 false 100 --generate)";

inline void add_report_flags(CLI::App& command, std::optional<std::string>& svg, bool& json,
                             const std::string& picture) {
  command.add_option("--svg", svg, "Also draw " + picture)->type_name("FILE");
  command.add_flag("--json", json, "Print JSON instead of text");
}

inline void add_check(CLI::App& app, CheckArguments& arguments, bool& passed) {
  CLI::App& command =
      *app.add_subcommand("check", "Judge another kernel's result: rounding, or a bug?");
  command.add_option("RESULT", arguments.result, "[..., M, N]")->required()->type_name("TENSOR");
  add_formula(command, arguments.formula);
  command.add_option("--old", arguments.old_output, "What C held before, for --beta and sum")
      ->type_name("TENSOR");
  command
      .add_option("--accumulator", arguments.accumulator,
                  "The type of the kernel's sums (default: f32, or f64 if an operand is)")
      ->type_name("TYPE");
  command.add_flag("--truncating", arguments.truncating,
                   "Its additions may round towards zero, as tensor cores' do");
  command
      .add_option("--longest-chain", arguments.longest_chain,
                  "The most additions that a product passes through (default: K)")
      ->type_name("N")
      ->check(not_empty());
  command.add_flag("--strict", arguments.strict, "Also fail if there is a warning");
  command.add_option("--tile", arguments.tile, "The tiles of the map")->type_name("RxC");
  add_report_flags(command, arguments.svg, arguments.json, "the map of bad tiles");
  command.footer(std::string(tensor_help) + check_footer);
  command.callback([&] { passed = check_file(arguments); });
}

inline void add_explain(CLI::App& app, ExplainArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("explain", "Show a product's kernel, blocking and schedule, and why");
  command.add_option("SHAPE", arguments.shape, "The sizes")->required()->type_name("MxNxK");
  command
      .add_option("--target", arguments.target,
                  "cpu (default), or ascend950 or atlas-a2 for Blaze's tiling, where f16 is the "
                  "default type")
      ->type_name("NAME");
  command
      .add_option("--workers,--cores", arguments.workers,
                  "Default: as the job needs, or the target's cores")
      ->type_name("N")
      ->check(not_empty());
  command.add_option("--tile", arguments.tile, "The timelines' tile, and their step along K")
      ->type_name("MxN[xK]");
  command
      .add_option("--outer-tile,--l1-tile", arguments.outer_tile,
                  "On Ascend, the L1 tile, with its depth in A and in B")
      ->type_name("MxNxK[xK]");
  command
      .add_option("--buffers", arguments.buffers,
                  "On Ascend, how many L1 tiles are held (default: 2)")
      ->type_name("N")
      ->check(not_empty());
  add_operand_kinds(command, arguments.operands);
  add_product_flags(command, arguments.product);
  add_report_flags(command, arguments.svg, arguments.json, "the timelines");
  command.footer(explain_footer);
  command.callback([&] { explain_shape(arguments); });
}

inline void add_streamk(CLI::App& app, StreamkArguments& arguments, bool& passed) {
  CLI::App& command = *app.add_subcommand("streamk", "Run the Ascend Stream-K example's workflow");
  command
      .add_option("ARGUMENTS", arguments.words,
                  "m k n [transA] [transB] [dtype] [isHf32] [bias] [format]")
      ->required()
      ->type_name("");
  command.add_flag("--generate", arguments.generate,
                   "First write random inputs, and their exact product as output/cpu_output.bin");
  command.add_option("--seed", arguments.seed, "Of those inputs (default: 0)")
      ->type_name("N")
      ->check(not_empty());
  command
      .add_option("--threads", arguments.threads, "Workers to schedule (default: the pool's size)")
      ->type_name("N")
      ->check(not_empty());
  add_device(command, arguments.device);
  command.footer(streamk_footer);
  command.callback([&] { passed = streamk(arguments); });
}

inline void add_kit(CLI::App& app, KitArguments& arguments) {
  add_check(app, arguments.check, arguments.passed);
  add_explain(app, arguments.explain);
  add_streamk(app, arguments.streamk, arguments.passed);
}

}  // namespace tilemul::cli
