// The whole C++ interface of tilemul.
#pragma once

#if __cplusplus <= 201703L
#error "tilemul needs C++20; compile with -std=c++20 or later"
#else
#include "tilemul/brgemm.hpp"
#include "tilemul/check.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/device.hpp"
#include "tilemul/dims.hpp"
#include "tilemul/exact.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/explain.hpp"
#include "tilemul/info.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/memory.hpp"
#include "tilemul/options.hpp"
#include "tilemul/packed.hpp"
#include "tilemul/parameter.hpp"
#include "tilemul/post_ops.hpp"
#include "tilemul/quantized.hpp"
#include "tilemul/target.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"
#endif
