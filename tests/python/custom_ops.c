/* Ops for test_custom_ops_c.py. With -DPROGRAM, also a program that runs libmodel.so with them. */

#include <glassine/custom_ops.h>
#include <stdio.h>

#ifndef VERSION
#define VERSION GLASSINE_CUSTOM_OP_VERSION
#endif

/* Positive(x) gives the elements above the attribute `least`, and each one's position as text. */
static int infer_positive(void *user, glassine_inference *rule) {
  (void)user;
  glassine_dim count = {GLASSINE_SIZE_FROM_RUN, 0};
  rule->add_output(rule, GLASSINE_FLOAT32, 1, &count);
  rule->add_output(rule, GLASSINE_STRING, 1, &count);
  return 0;
}

static int compute_positive(void *user, glassine_call *call) {
  (void)user;
  const glassine_tensor *given =
      glassine_find_attribute(&call->node, "least", GLASSINE_ATTRIBUTE_FLOAT);
  float least = given ? *(const float *)given->data : 0;
  const float *x = call->inputs[0].data;
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0].shape[0]; ++i)
    count += x[i] > least;
  float *values = call->output(call, 0, GLASSINE_FLOAT32, 1, &count);
  const char **positions = call->output(call, 1, GLASSINE_STRING, 1, &count);
  if (!values || !positions)
    return 1;
  for (int64_t i = 0; i < call->inputs[0].shape[0]; ++i) {
    if (x[i] <= least)
      continue;
    char text[24];
    snprintf(text, sizeof text, "at %d", (int)i);
    *values++ = x[i];
    *positions++ = call->copy_string(call, text);
  }
  return 0;
}

/* Faulty(x) makes the mistake that its attribute `mistake` names. */
static int is(const glassine_custom_node *node, const char *mistake) {
  const glassine_tensor *name = glassine_find_attribute(node, "mistake", GLASSINE_ATTRIBUTE_STRING);
  return strcmp(name->data, mistake) == 0;
}

static int infer_faulty(void *user, glassine_inference *rule) {
  (void)user;
  const glassine_custom_node *node = &rule->node;
  glassine_dim size = {GLASSINE_SIZE_FROM_RUN, 0}, forged = {0, 1000};
  if (is(node, "refusal"))
    return rule->fail(rule, "it wants a matrix");
  if (is(node, "arithmetic"))
    size = rule->combine(rule, size, GLASSINE_ADD, size);
  int32_t dtype = is(node, "type") ? 99 : is(node, "null string") ? GLASSINE_STRING : GLASSINE_BOOL;
  rule->add_output(rule, dtype, 1, is(node, "forged") ? &forged : &size);
  return is(node, "rule status") ? 7 : 0;
}

static int compute_faulty(void *user, glassine_call *call) {
  (void)user;
  const glassine_custom_node *node = &call->node;
  int64_t size = is(node, "negative") ? -1 : is(node, "huge") ? INT64_MAX : 2;
  if (is(node, "failure"))
    return call->fail(call, "the device is busy");
  if (is(node, "nothing"))
    return 0;
  if (is(node, "null string"))
    return !call->output(call, 0, GLASSINE_STRING, 1, &size);
  unsigned char *y = call->output(call, is(node, "index"), GLASSINE_BOOL, 1, &size);
  if (is(node, "twice"))
    call->output(call, 0, GLASSINE_BOOL, 1, &size);
  if (y) {
    y[0] = 0;
    y[1] = 2;
  }
  return is(node, "status") ? 7 : 0;
}

const glassine_custom_op *glassine_custom_ops(size_t *count) {
  static const glassine_custom_op ops[] = {
      {VERSION, "my", "Positive", infer_positive, compute_positive, NULL, 0},
      {VERSION, "my", "Faulty", infer_faulty, compute_faulty, NULL, 0}};
  *count = sizeof ops / sizeof *ops;
  return ops;
}

#ifdef PROGRAM
#include "libmodel.h"

int main(void) {
  const glassine_api *api = model_get_api(GLASSINE_API_VERSION);
  float x[] = {3, -1, 5};
  int64_t shape[] = {3};
  glassine_tensor input = {GLASSINE_FLOAT32, 1, shape, x, sizeof x};
  glassine_output outputs[2] = {0};
  glassine_model *model = NULL;
  glassine_context *context = NULL;
  glassine_error error;

  int status = api->open_model(NULL, &model, &error);
  printf("%d %s\n", status, error.message);

  size_t count = 0;
  const glassine_custom_op *ops = glassine_custom_ops(&count);
  if (api->open_model_with_ops(NULL, ops, count, &model, &error) ||
      api->create_context(model, 1, &context, &error) ||
      api->run(context, &input, 1, outputs, 2, NULL, &error))
    return fputs(error.message, stderr), 1;
  for (int64_t i = 0; i < outputs[0].tensor.shape[0]; ++i)
    printf("%g %s\n", ((const float *)outputs[0].tensor.data)[i],
           ((const char *const *)outputs[1].tensor.data)[i]);
  api->destroy_context(context);
  api->close_model(model);
  return 0;
}
#endif
