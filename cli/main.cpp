// The tilemul command: its flags, its help, and its exit status.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <exception>
#include <iostream>
#include <new>

#include "commands.hpp"
#include "tilemul/info.hpp"

namespace tilemul::cli {
namespace {

constexpr int bad_input = 2;

constexpr const char* tensor_help = R"(A tensor is named as one of:
  x.npy                    a NumPy array of floats, int8, uint8 or int32
  x.npy:bf16               one whose type NumPy cannot record
  model.safetensors:NAME   one tensor of a safetensors file
  x.bin:f16:128x4096       raw row-major data of that type and shape; add :nz or :zn for those layouts
  w.packed                 a file written by 'tilemul pack'
then any of ,dtype=TYPE ,scale=VALUE ,zero_point=VALUE ,block=RxC ,global_scale=VALUE
where a VALUE is a number or a tensor. The output is written whole or not at all.

Types: f64 f32 f16 bf16 e4m3 e5m2 hif8 e2m1 e8m0 i32 i8 u8 i4 u4
)";

constexpr const char* run_footer = R"(
Post-ops: abs exp log sqrt square tanh logistic round mish silu gelu gelu_tanh
  relu[=SLOPE] elu[=A] linear=A[,B] pow=A,B clip=LOW,HIGH swish[=A] soft_relu[=A]
  hardsigmoid[=A,B] hardswish[=A,B] sum[=SCALE[,ZERO_POINT[,TYPE]]] select=CONDITION,VALUE
  and with =VALUE: prelu add sub mul div min max ge gt le lt eq ne

Examples (shapes broadcast as in numpy.matmul):
  tilemul run a.npy b.npy -o c.npy
  tilemul run x.npy model.safetensors:fc.weight --trans-b --bias model.safetensors:fc.bias -o y.npy
  tilemul run x.npy b.bin:i8:512x256,scale=s.npy,zero_point=3 --post-op silu --post-op mul=up.npy -o y.npy)";

constexpr const char* pack_footer = R"(
Examples:
  tilemul pack model.safetensors:fc.weight --trans-b --quantize int4 -o fc.packed
  tilemul pack codes.npy:u4,scale=s.npy,zero_point=z.npy,block=128x1 -o fc.packed)";

constexpr const char* convert_footer = R"(
Examples:
  tilemul convert x.npy -o x.bin:f16:nz
  tilemul convert fc.packed -o weights.npy:f32
  tilemul convert w.npy --quantize mxfp4 -o codes.npy,scale=scales.npy)";

constexpr const char* bench_footer = R"(Examples:
  tilemul bench 1024x1024x1024 64x64x65536
  tilemul bench 1x4096x4096 --b-type bf16 --packed
  tilemul bench 1x4096x4096 --quantize int4 --precision int8 --packed)";

constexpr const char* main_footer = R"(Run 'tilemul COMMAND --help' for a command's options.
Bad usage or input exits 2, with the cause on standard error.

Environment: TILEMUL_NUM_THREADS, TILEMUL_DETERMINISM, TILEMUL_MAX_ISA, TILEMUL_VERBOSE)";

/// CLI11 reads an empty value, such as an unset shell variable, as zero.
CLI::Validator not_empty() {
  return {[](const std::string& value) {
            return std::string(value.empty() ? "the value is empty; give a number" : "");
          },
          ""};
}

void add_saturate(CLI::App& command, bool& saturate) {
  command.add_flag("--saturate,!--no-saturate", saturate,
                   "Whether an 8-bit float stops at its largest value (default: it does)");
}

void add_product_flags(CLI::App& command, ProductFlags& flags) {
  command.add_flag("--trans-a", flags.transpose_a, "A is stored [K, M]");
  command.add_flag("--trans-b", flags.transpose_b, "B is stored [N, K], as a model's weights are");
  command
      .add_option("--out-type,--out-dtype", flags.out_type,
                  "Default: i32 if the product is exact, else A's type if it is a wide float and "
                  "B's is no wider, else f32")
      ->type_name("TYPE");
  command
      .add_option("--precision", flags.precision,
                  "full (default); tf32, also called hf32; or int8, which quantizes a float A")
      ->type_name("MODE");
  command
      .add_option("--determinism", flags.determinism, "repeatable, invariant (default) or portable")
      ->type_name("MODE");
  command
      .add_option("--schedule", flags.schedule,
                  "auto (default), data_parallel, split_k or stream_k")
      ->type_name("NAME");
  command.add_option("--threads", flags.threads, "Workers to schedule (default: as the job needs)")
      ->type_name("N")
      ->check(not_empty());
  command
      .add_option("--post-op", flags.post_ops,
                  "Applied to the result, in the order given; up to 32")
      ->type_name("OP")
      ->allow_extra_args(false);
  add_saturate(command, flags.saturate);
}

void add_quantize_flags(CLI::App& command, QuantizeFlags& flags) {
  CLI::Option* const format =
      command
          .add_option("--quantize", flags.format,
                      "i8, u8, i4, u4, e4m3, e5m2, hif8, e2m1, mxfp4, mxfp8, mxfp8_e5m2 or nvfp4")
          ->type_name("FORMAT");
  command
      .add_option("--group-size", flags.group_size,
                  "Elements that share a scale (default: 32 for 4 bits, else all of K)")
      ->type_name("N")
      ->check(not_empty())
      ->needs(format);
  command.add_option("--axis", flags.axis, "The axis along which groups run (default: K)")
      ->type_name("-2|-1")
      ->check(not_empty())
      ->needs(format);
  command.add_option("--block", flags.block, "Elements that share a scale, instead of a group")
      ->type_name("RxC")
      ->needs(format);
  command
      .add_option("--scale-type", flags.scale_type,
                  "f32, f16 or bf16 (default: f16 for i4 and u4, else f32)")
      ->type_name("TYPE")
      ->needs(format);
}

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("run", "Multiply two files: C = post_ops(alpha * A B + bias + beta * C)");
  command.add_option("A", arguments.a, "[..., M, K]")->required()->type_name("TENSOR");
  command.add_option("B", arguments.b, "[..., K, N]")->required()->type_name("TENSOR");
  command.add_option("-o,--output,--out", arguments.output, "Where to write C, [..., M, N]")
      ->required()
      ->type_name("TENSOR");
  command.add_option("--bias", arguments.bias, "Added to the product; broadcasts along any axis")
      ->type_name("TENSOR");
  command.add_option("--alpha", arguments.alpha, "Scales the product (default: 1)")
      ->check(not_empty());
  command
      .add_option("--beta", arguments.beta, "Scales what the output file holds now (default: 0)")
      ->check(not_empty());
  command.add_option("--out-scale", arguments.out_scale, "Divides the result, after the post-ops")
      ->type_name("VALUE");
  command.add_option("--out-zero-point", arguments.out_zero_point, "Added after that")
      ->type_name("VALUE");
  command
      .add_option("--offsets", arguments.offsets,
                  "Each group's end row, as 3,3,10 or a tensor; B is then [E, K, N]")
      ->type_name("ROWS");
  add_product_flags(command, arguments.product);
  command.add_flag("-v,--verbose", arguments.verbose,
                   "Report the speed and plan on standard error");
  command.footer(std::string(tensor_help) + run_footer);
  command.callback([&] { run(arguments); });
}

void add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time products of random matrices");
  command.add_option("SHAPE", arguments.shapes, "One or more sizes")
      ->required()
      ->type_name("MxNxK");
  command.add_option("--type", arguments.type, "The operands' type (default: f32)")
      ->type_name("TYPE");
  command.add_option("--b-type", arguments.b_type, "B's type, if not A's")->type_name("TYPE");
  add_quantize_flags(command, arguments.quantize);
  command.add_flag("--packed", arguments.packed, "Pack B before timing, as for constant weights");
  command.add_option("--seconds", arguments.seconds, "Time spent on each shape (default: 0.5)");
  add_product_flags(command, arguments.product);
  command.add_flag("-v,--verbose", arguments.verbose, "Also print each plan");
  command.footer(bench_footer);
  command.callback([&] { bench(arguments); });
}

void add_pack(CLI::App& app, PackArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("pack", "Write constant weights as the kernels read them");
  command.add_option("B", arguments.input, "[..., K, N]")->required()->type_name("TENSOR");
  command.add_option("OUTPUT,-o,--output,--out", arguments.output, "The packed file")
      ->required()
      ->type_name("FILE");
  command.add_flag("--trans-b,--transpose", arguments.transpose,
                   "Its last two axes are stored exchanged, as a model's weights are");
  command.add_flag("--left", arguments.left, "Pack it as an A, [..., M, K]");
  add_quantize_flags(command, arguments.quantize);
  command.footer(std::string(tensor_help) + pack_footer);
  command.callback([&] { pack_file(arguments); });
}

void add_convert(CLI::App& app, ConvertArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("convert", "Change a tensor's type, layout or file format");
  command.add_option("INPUT", arguments.input, "Its scales, if it has any, are applied")
      ->required()
      ->type_name("TENSOR");
  command
      .add_option("OUTPUT,-o,--output,--out", arguments.output,
                  "With --quantize, it also names where the scales go")
      ->required()
      ->type_name("TENSOR");
  command
      .add_option("--type,--out-type,--out-dtype", arguments.type,
                  "Default: the input's, or f32 if it has scales")
      ->type_name("TYPE");
  command.add_flag("--transpose", arguments.transpose, "First exchange the last two axes");
  add_saturate(command, arguments.saturate);
  add_quantize_flags(command, arguments.quantize);
  command.footer(std::string(tensor_help) + convert_footer);
  command.callback([&] { convert_file(arguments); });
}

int dispatch(int argc, char** argv) {
  CLI::App app("Fast, reproducible matrix multiplication.", "tilemul");
  app.footer(main_footer);
  app.set_version_flag("--version", [] { return "tilemul " + info().version; });
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  PackArguments pack_arguments;
  ConvertArguments convert_arguments;
  add_run(app, run_arguments);
  add_pack(app, pack_arguments);
  add_convert(app, convert_arguments);
  add_bench(app, bench_arguments);
  app.add_subcommand("info", "Show the CPU, kernels and threads in use")
      ->footer("")
      ->callback(print_info);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_input;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return bad_input;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace tilemul::cli

int main(int argc, char** argv) {
  // Passing the file size limit is then an error that we report, not a signal that kills us.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return tilemul::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "tilemul: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "tilemul: " << error.what() << '\n';
  }
  return tilemul::cli::bad_input;
}
