#!/usr/bin/env bash
# Installs a build into a scratch folder and uses it from outside. Usage: check.sh BUILD COMPILER
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix"
cmake -S "$(dirname "$0")" -B "$scratch/build" -G Ninja \
  -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_CXX_COMPILER="$2"
cmake --build "$scratch/build"
"$scratch/build/with_tilemul"
"$scratch/build/with_tilemul_static"
"$scratch/prefix/bin/tilemul" info

library=$(find "$scratch/prefix" -name libtilemul.so)
if nm -DC --defined-only "$library" | grep 'tilemul::\(cpu\|reference\|detail\)::'; then
  echo "internal symbols are exported" >&2
  exit 1
fi
if ldd "$library" | grep -i omp; then
  echo "the core links OpenMP" >&2
  exit 1
fi
