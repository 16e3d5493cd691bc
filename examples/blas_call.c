/* An ordinary CBLAS program. Link it with -ltilemul_blas, or preload that library. */
#include <cblas.h>
#include <stdio.h>

int main(void) {
  const float a[] = {1, 2, 3, 4, 5, 6};
  const float b[] = {1, 0, 0, 1, 1, 1};
  float c[4];
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 3, 1, a, 3, b, 2, 0, c, 2);
  printf("%g %g\n%g %g\n", c[0], c[1], c[2], c[3]);
  return c[0] == 4 && c[1] == 5 && c[2] == 10 && c[3] == 11 ? 0 : 1;
}
