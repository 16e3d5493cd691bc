// The tilemul command: its flags, its help, and its exit status.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>
#include <new>

#include "kit_definitions.hpp"
#include "signals.hpp"
#include "tilemul/info.hpp"

namespace tilemul::cli {
namespace {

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
A result that fails its check exits 1. Bad usage or input exits 2, with the cause on standard error.

Environment: TILEMUL_NUM_THREADS, TILEMUL_DETERMINISM, TILEMUL_MAX_ISA, TILEMUL_VERBOSE)";

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("run", "Multiply two files: C = post_ops(alpha * A B + bias + beta * C)");
  add_formula(command, arguments.formula);
  command.add_option("-o,--output,--out", arguments.output, "Where to write C, [..., M, N]")
      ->required()
      ->type_name("TENSOR");
  add_compress(command, arguments.compress);
  command.add_flag("--exact", arguments.exact,
                   "Compute each sum exactly and round it once: a golden result");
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
  add_operand_kinds(command, arguments.operands);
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
  add_compress(command, arguments.compress);
  add_quantize_flags(command, arguments.quantize);
  command.footer(std::string(tensor_help) + convert_footer);
  command.callback([&] { convert_file(arguments); });
}

/// A message may quote a file, whose control characters must not reach the terminal.
std::string printable(std::string_view message) {
  std::string result;
  unsigned char previous = 0;
  for (const unsigned char letter : message) {
    // In UTF-8, U+0080 to U+009F are controls too.
    const bool upper = previous == 0xC2 && letter >= 0x80 && letter < 0xA0;
    if (upper) result.pop_back();
    const bool controls = upper || (letter < ' ' && letter != '\n') || letter == 0x7F;
    constexpr std::string_view digits = "0123456789abcdef";
    result += controls ? std::string{'\\', 'x', digits[letter / 16], digits[letter % 16]}
                       : std::string(1, static_cast<char>(letter));
    previous = letter;
  }
  return result;
}

/// CLI11 would take "-:NAME" or "-,scale=2" for a flag, so those pass through it behind a space.
void parse(CLI::App& app, int argc, char** argv) {
  const auto names_stream = [](std::string_view word) {
    return word.starts_with("-:") || word.starts_with("-,");
  };
  const auto uncover = [=](const std::string& word) {
    return word.starts_with(' ') && names_stream(word.substr(1)) ? word.substr(1) : word;
  };
  for (CLI::App* const command : app.get_subcommands({})) {
    for (CLI::Option* const option : command->get_options()) option->transform(uncover);
  }
  // It wants the last one first.
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index)
    words.push_back((names_stream(argv[index]) ? " " : "") + std::string(argv[index]));
  app.parse(words);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Fast, reproducible matrix multiplication.", "tilemul");
  app.footer(main_footer);
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return printable(CLI::FailureMessage::simple(failed, error));
  });
  app.set_version_flag("--version", [] { return "tilemul " + info().version; });
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  PackArguments pack_arguments;
  ConvertArguments convert_arguments;
  KitArguments kit_arguments;
  add_run(app, run_arguments);
  add_kit(app, kit_arguments);
  add_pack(app, pack_arguments);
  add_convert(app, convert_arguments);
  add_bench(app, bench_arguments);
  app.add_subcommand("info", "Show the CPU, kernels and threads in use")
      ->footer("")
      ->callback(print_info);
  try {
    parse(app, argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_input;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return bad_input;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Error("cannot write to standard output");
  return kit_arguments.passed ? 0 : wrong_result;
}

}  // namespace
}  // namespace tilemul::cli

int main(int argc, char** argv) {
  tilemul::cli::handle_signals();
  try {
    return tilemul::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "tilemul: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "tilemul: " << tilemul::cli::printable(error.what()) << '\n';
  }
  return tilemul::cli::bad_input;
}
