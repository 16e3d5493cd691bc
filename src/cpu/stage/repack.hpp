// Moving codes of 8 or 16 bits with an instruction set's own vectors, a word at a time.
#pragma once

#include "cpu/stage/decode.hpp"

namespace tilemul::cpu {

/// `pack_words`, with the set's passes wherever whole words can be moved.
void pack_words(const Passes& passes, const Source& source, Range rows, Range columns, Rows panels);

/// Gives a block whose columns are contiguous, contiguous rows. Those are written up to a whole
/// number of vectors. If the target's rows touch, as those of up to 8 words may, whole panels of
/// rows are written instead.
void transpose_codes(const Passes& passes, const Source& source, Range rows, Range columns,
                     Rows target);

}  // namespace tilemul::cpu
