/* com.example.Repeat, which gives each element of a vector `times` times over. */

#include <glassine/custom_ops.h>

static int64_t times_of(const glassine_custom_node *node) {
  const glassine_tensor *times = glassine_find_attribute(node, "times", GLASSINE_ATTRIBUTE_INT);
  return times ? *(const int64_t *)times->data : 1;
}

static int infer(void *user, glassine_inference *rule) {
  (void)user;
  const glassine_type *x = rule->inputs;
  if (rule->node.input_count != 1 || x->dtype != GLASSINE_FLOAT32 || x->rank != 1)
    return rule->fail(rule, "it takes one vector of float32");
  glassine_dim times = {times_of(&rule->node), 0};
  glassine_dim length = rule->combine(rule, x->shape[0], GLASSINE_MULTIPLY, times);
  rule->add_output(rule, GLASSINE_FLOAT32, 1, &length);
  return 0;
}

static int compute(void *user, glassine_call *call) {
  (void)user;
  const float *x = call->inputs[0].data;
  int64_t times = times_of(&call->node), length = call->inputs[0].shape[0] * times;
  float *y = call->output(call, 0, GLASSINE_FLOAT32, 1, &length);
  if (!y)
    return 1;
  for (int64_t i = 0; i < length; ++i)
    y[i] = x[i / times];
  return 0;
}

const glassine_custom_op *glassine_custom_ops(size_t *count) {
  static const glassine_custom_op op = {.version = GLASSINE_CUSTOM_OP_VERSION,
                                        .domain = "com.example",
                                        .op_type = "Repeat",
                                        .infer = infer,
                                        .compute = compute};
  *count = 1;
  return &op;
}
