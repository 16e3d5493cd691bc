/* A linear layer with int4 weights, y = relu(x W' + bias), in C: at once, and then planned. */
#include <stdio.h>
#include <stdlib.h>
#include <tilemul/tilemul.h>

enum { tokens = 5, inputs = 300, outputs = 70 };

static float x[tokens * inputs];
static float w[outputs * inputs];
static float bias[outputs];
static float y[tokens * outputs];
static float planned[tokens * outputs];

static void check(tilemul_status status) {
  if (status == TILEMUL_OK) return;
  (void)fprintf(stderr, "%s\n", tilemul_last_error());
  _Exit(2);
}

int main(void) {
  for (int i = 0; i < tokens * inputs; ++i) x[i] = (float)(i % 7) - 3;
  for (int i = 0; i < outputs * inputs; ++i) w[i] = (float)(i % 11) / 8;
  for (int i = 0; i < outputs; ++i) bias[i] = 0.5F;

  const tilemul_tensor stored = tilemul_transposed(tilemul_matrix(w, TILEMUL_F32, outputs, inputs));
  tilemul_packed* weights = NULL;
  check(tilemul_quantize_and_pack(&stored, "int4", 0, 0, NULL, &weights));

  const tilemul_tensor a = tilemul_matrix(x, TILEMUL_F32, tokens, inputs);
  const tilemul_tensor b = tilemul_packed_tensor(weights);
  const tilemul_tensor c = tilemul_matrix(y, TILEMUL_F32, tokens, outputs);
  const tilemul_tensor offsets = tilemul_vector(bias, TILEMUL_F32, outputs);
  const tilemul_post_op relu = {.name = "relu"};
  tilemul_options options = tilemul_default_options();
  options.bias = &offsets;
  options.post_ops = &relu;
  options.post_op_count = 1;
  check(tilemul_matmul(&a, &b, &c, &options));

  tilemul_plan* plan = NULL;
  check(tilemul_plan_create(&a, &b, &c, &options, &plan));
  const tilemul_run run = {.size = sizeof run, .a = x, .b = weights, .c = planned, .bias = bias};
  check(tilemul_plan_run(plan, &run));
  tilemul_plan_destroy(plan);
  tilemul_packed_destroy(weights);

  int differences = 0;
  for (int i = 0; i < tokens * outputs; ++i) differences += y[i] != planned[i];
  printf("y[0][1] = %g; %d differences between the two ways\n", y[1], differences);
  return differences == 0 ? 0 : 1;
}
