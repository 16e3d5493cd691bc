// The flags that several commands share. Only main.cpp includes this, since CLI11 compiles slowly.
#pragma once

#include <CLI/CLI.hpp>

#include "commands.hpp"

namespace tilemul::cli {

inline constexpr const char* tensor_help = R"(A tensor is named as one of:
  x.npy                    a NumPy array of floats, int8, uint8 or int32
  x.npy:bf16               one whose type NumPy cannot record
  model.safetensors:NAME   one tensor of a safetensors file, or of a .npz archive
  checkpoint/:NAME         one tensor of a sharded checkpoint, by its folder or its .index.json
  x.bin:f16:128x4096       raw row-major data of that type and shape; add :nz or :zn for those layouts
  w.packed                 a file written by 'tilemul pack'
  -                        standard input or output, in place of any file's name
then any of ,dtype=TYPE ,scale=VALUE ,zero_point=VALUE ,block=RxC ,global_scale=VALUE
where a VALUE is a number or a tensor. The output is written whole or not at all.

Types: f64 f32 f16 bf16 e4m3 e5m2 hif8 e2m1 e8m0 i32 i8 u8 i4 u4
)";

/// CLI11 reads an empty value, such as an unset shell variable, as zero.
inline CLI::Validator not_empty() {
  return {[](const std::string& value) {
            return std::string(value.empty() ? "the value is empty; give a number" : "");
          },
          ""};
}

inline void add_saturate(CLI::App& command, bool& saturate) {
  command.add_flag("--saturate,!--no-saturate", saturate,
                   "Whether an 8-bit float stops at its largest value (default: it does)");
}

inline void add_compress(CLI::App& command, bool& compress) {
  command.add_flag("--compress", compress,
                   "Deflate what is written to a .npz file (default: as its other arrays are)");
}

inline void add_device(CLI::App& command, std::string& device) {
  command.add_option("--device", device, "cpu (default), cuda[:N] or opencl[:N]")
      ->type_name("DEVICE");
}

inline void add_product_flags(CLI::App& command, ProductFlags& flags) {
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
      .add_option("--determinism", flags.determinism,
                  "repeatable (a GPU's default), invariant (the CPU's) or portable")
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
  add_device(command, flags.device);
}

inline void add_quantize_flags(CLI::App& command, QuantizeFlags& flags) {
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

inline void add_formula(CLI::App& command, Formula& arguments) {
  command.add_option("A", arguments.a, "[..., M, K]")->required()->type_name("TENSOR");
  command.add_option("B", arguments.b, "[..., K, N]")->required()->type_name("TENSOR");
  command.add_option("--bias", arguments.bias, "Added to the product; broadcasts along any axis")
      ->type_name("TENSOR");
  command.add_option("--alpha", arguments.alpha, "Scales the product (default: 1)")
      ->check(not_empty());
  command.add_option("--beta", arguments.beta, "Scales the old C (default: 0)")->check(not_empty());
  command.add_option("--out-scale", arguments.out_scale, "Divides the result, after the post-ops")
      ->type_name("VALUE");
  command.add_option("--out-zero-point", arguments.out_zero_point, "Added after that")
      ->type_name("VALUE");
  command
      .add_option("--offsets", arguments.offsets,
                  "Each group's end row, as 3,3,10 or a tensor; B is then [E, K, N]")
      ->type_name("ROWS");
  add_product_flags(command, arguments.product);
}

inline void add_operand_kinds(CLI::App& command, OperandKinds& arguments) {
  command.add_option("--type", arguments.type, "The operands' type (default: f32)")
      ->type_name("TYPE");
  command.add_option("--b-type", arguments.b_type, "B's type, if not A's")->type_name("TYPE");
  add_quantize_flags(command, arguments.quantize);
  command.add_flag("--packed", arguments.packed, "Pack B first, as for constant weights");
}

}  // namespace tilemul::cli
