/* ScaLAPACK's pdgemm on a grid of MPI ranks. Nothing here names tilemul: preload its BLAS library,
   and each rank's share of the product runs on it. */
#include <stdio.h>
#include <stdlib.h>

/* ScaLAPACK has no C header. */
/* NOLINTBEGIN(readability-identifier-naming) */
void Cblacs_pinfo(int* rank, int* ranks);
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
void Cblacs_gridinfo(int context, int* rows, int* columns, int* row, int* column);
void Cblacs_exit(int keep_mpi);
int numroc_(const int* size, const int* block, const int* rank, const int* first, const int* ranks);
void pdgemm_(const char* trans_a, const char* trans_b, const int* m, const int* n, const int* k,
             const double* alpha, const double* a, const int* a_row, const int* a_column,
             const int* a_layout, const double* b, const int* b_row, const int* b_column,
             const int* b_layout, const double* beta, double* c, const int* c_row,
             const int* c_column, const int* c_layout);
/* NOLINTEND(readability-identifier-naming) */

static const int size = 500;
static const int block = 64;

/* Small whole numbers, whose product is exact in any order. */
static double a_at(int row, int column) { return ((row + (3 * column)) % 7) - 3; }
static double b_at(int row, int column) { return (((5 * row) + column) % 11) - 5; }

/* Blocks are dealt out to the ranks in turn. */
static int global_index(int local, int rank, int ranks) {
  return (((local / block * ranks) + rank) * block) + (local % block);
}

int main(void) {
  int rank = 0;
  int ranks = 0;
  int context = 0;
  Cblacs_pinfo(&rank, &ranks);
  int grid_rows = ranks % 2 == 0 ? 2 : 1;
  int grid_columns = ranks / grid_rows;
  int grid_row = 0;
  int grid_column = 0;
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", grid_rows, grid_columns);
  Cblacs_gridinfo(context, &grid_rows, &grid_columns, &grid_row, &grid_column);

  const int zero = 0;
  const int rows = numroc_(&size, &block, &grid_row, &zero, &grid_rows);
  const int columns = numroc_(&size, &block, &grid_column, &zero, &grid_columns);
  const int count = rows * columns;
  double* const a = calloc((3 * (size_t)count) + 1, sizeof(double));
  if (a == NULL) return 2;
  double* const b = a + count;
  double* const c = b + count;
  for (int at = 0; at < count; ++at) {
    const int row = global_index(at % rows, grid_row, grid_rows);
    const int column = global_index(at / rows, grid_column, grid_columns);
    a[at] = a_at(row, column);
    b[at] = b_at(row, column);
  }

  const int layout[] = {1, context, size, size, block, block, 0, 0, rows};
  const int one = 1;
  const double alpha = 1;
  const double beta = 0;
  pdgemm_("N", "N", &size, &size, &size, &alpha, a, &one, &one, layout, b, &one, &one, layout,
          &beta, c, &one, &one, layout);

  int wrong = 0;
  for (int at = 0; at < count; ++at) {
    const int row = global_index(at % rows, grid_row, grid_rows);
    const int column = global_index(at / rows, grid_column, grid_columns);
    double sum = 0;
    for (int k = 0; k < size; ++k) sum += a_at(row, k) * b_at(k, column);
    wrong += c[at] != sum;
  }
  printf("rank %d of %d: %d of %d elements are wrong\n", rank, ranks, wrong, count);
  free(a);
  Cblacs_exit(0);
  return wrong == 0 ? 0 : 1;
}
