#!/usr/bin/env bash
# Installs a build into a scratch folder and uses it from outside.
# Usage: check.sh BUILD C_COMPILER CXX_COMPILER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
examples=$here/../../examples
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

refuse() {
  echo "$1" >&2
  exit 1
}

cmake --install "$1" --prefix "$scratch/prefix"
prefix/bin/tilemul info | tee info.txt
for device in cuda opencl; do
  if [[ -e $1/src/libtilemul_$device.so ]] && grep "^$device:.*no such back end" info.txt; then
    refuse "the installed command does not find the $device back end"
  fi
done
ls prefix/include/tilemul/tile.cl
libraries=$(dirname "$(find "$scratch/prefix" -name libtilemul.so)")

cmake -S "$here" -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
  -DCMAKE_C_COMPILER="$2" -DCMAKE_CXX_COMPILER="$3"
cmake --build build
for program in {c,cpp}_with_tilemul{,_static} c_with_blas; do "build/$program"; done

# pkg-config's output is a list of words.
# shellcheck disable=SC2046
{
  export PKG_CONFIG_PATH=$libraries/pkgconfig
  "$2" -std=c99 -pedantic -Wall -Wextra -Werror "$examples/linear_layer.c" -o shared_c \
    $(pkg-config --cflags --libs tilemul)
  "$2" -static "$examples/linear_layer.c" -o static_c $(pkg-config --static --cflags --libs tilemul)
  "$3" -std=c++20 "$examples/linear_layer.cpp" -o shared_cpp $(pkg-config --cflags --libs tilemul)
  "$2" "$examples/blas_call.c" -o blas $(pkg-config --libs tilemul_blas)
}
for program in shared_c static_c shared_cpp blas; do LD_LIBRARY_PATH=$libraries "./$program"; done

exports() { nm -DC --defined-only "$libraries/$1" | cut -d' ' -f3- | sort; }
exports libtilemul.so >core.txt
if grep -Ev '^((typeinfo|typeinfo name|vtable) for )?tilemul(::|_)' core.txt ||
  grep -E 'tilemul::(cpu|reference|verify|c_api)::' core.txt; then
  refuse "internal symbols are exported"
fi
diff <(grep '^tilemul_' core.txt) \
  <(grep -oP '^TILEMUL_C_API .*?\Ktilemul_\w+(?=\()' prefix/include/tilemul/tilemul.h | sort) ||
  refuse "the exported C functions are not those of tilemul.h"
[[ $(exports libtilemul_blas.so | xargs) == "cblas_dgemm cblas_sgemm dgemm_ sgemm_" ]] ||
  refuse "libtilemul_blas exports something other than its four routines"
if ldd "$libraries/libtilemul.so" | grep -i omp; then refuse "the core links OpenMP"; fi
