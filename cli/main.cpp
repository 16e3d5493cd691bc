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

constexpr const char* run_footer = R"(A tensor is named as one of:
  x.npy                    a NumPy array of float64, float32 or float16
  x.npy:bf16               one whose type NumPy cannot record
  model.safetensors:NAME   one tensor of a safetensors file
  x.bin:f16:128x4096       raw row-major data of that type and shape

Shapes broadcast as in numpy.matmul. The output is written whole or not at all.

Examples:
  tilemul run a.npy b.npy -o c.npy
  tilemul run x.npy model.safetensors:fc.weight --trans-b --bias model.safetensors:fc.bias -o y.npy)";

constexpr const char* bench_footer = R"(Examples:
  tilemul bench 1024x1024x1024 64x64x65536
  tilemul bench 1x4096x4096 --b-type bf16 --packed)";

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

void add_product_flags(CLI::App& command, ProductFlags& flags) {
  command.add_flag("--trans-a", flags.transpose_a, "A is stored [K, M]");
  command.add_flag("--trans-b", flags.transpose_b, "B is stored [N, K], as a model's weights are");
  command
      .add_option("--out-type,--out-dtype", flags.out_type,
                  "f64, f32, f16 or bf16 (default: A's type, if B's is the same or narrower)")
      ->type_name("TYPE");
  command.add_option("--precision", flags.precision, "full (default), or tf32, also called hf32")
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
}

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("run", "Multiply two files: C = alpha * A B + bias + beta * C");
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
  add_product_flags(command, arguments.product);
  command.add_flag("-v,--verbose", arguments.verbose,
                   "Report the speed and plan on standard error");
  command.footer(run_footer);
  command.callback([&] { run(arguments); });
}

void add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time products of random matrices");
  command.add_option("SHAPE", arguments.shapes, "One or more sizes")
      ->required()
      ->type_name("MxNxK");
  command.add_option("--type", arguments.type, "f64, f32 (default), f16 or bf16")
      ->type_name("TYPE");
  command.add_option("--b-type", arguments.b_type, "B's type, if not A's")->type_name("TYPE");
  command.add_flag("--packed", arguments.packed, "Pack B before timing, as for constant weights");
  command.add_option("--seconds", arguments.seconds, "Time spent on each shape (default: 0.5)");
  add_product_flags(command, arguments.product);
  command.add_flag("-v,--verbose", arguments.verbose, "Also print each plan");
  command.footer(bench_footer);
  command.callback([&] { bench(arguments); });
}

int dispatch(int argc, char** argv) {
  CLI::App app("Fast, reproducible matrix multiplication.", "tilemul");
  app.footer(main_footer);
  app.set_version_flag("--version", [] { return "tilemul " + info().version; });
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  add_run(app, run_arguments);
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
