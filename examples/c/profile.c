/* Runs any model on zeros, and prints its signature, its results' shapes and each step's time.

   usage: profile [DIM=N]...    A dimension that varies is 1 unless it is named. */

#define _POSIX_C_SOURCE 200809L

#include "libmodel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(glassine_status status, const glassine_error *error) {
  if (status != GLASSINE_OK) {
    fprintf(stderr, "error %d: %s\n", (int)status, error->message);
    exit(1);
  }
}

static void *zeros(size_t count, size_t size) {
  void *memory = calloc(count > 0 ? count : 1, size);
  if (!memory) {
    fputs("error: out of memory\n", stderr);
    exit(1);
  }
  return memory;
}

static size_t element_bytes(const glassine_port *port) {
  switch (port->dtype) {
  case GLASSINE_FLOAT64:
  case GLASSINE_INT64:
  case GLASSINE_UINT64:
    return 8;
  case GLASSINE_FLOAT32:
  case GLASSINE_INT32:
  case GLASSINE_UINT32:
    return 4;
  case GLASSINE_FLOAT16:
  case GLASSINE_BFLOAT16:
  case GLASSINE_INT16:
  case GLASSINE_UINT16:
    return 2;
  case GLASSINE_STRING:
  case GLASSINE_SEQUENCE:
  case GLASSINE_OPTIONAL:
  case GLASSINE_MAP:
    fprintf(stderr, "error: input '%s' does not hold numbers\n", port->name);
    exit(1);
  default:
    return 1;
  }
}

/* The value that the arguments give a dimension. */
static int64_t chosen(const char *name, char **arguments) {
  size_t length = strlen(name);
  for (; *arguments; ++arguments) {
    if (strncmp(*arguments, name, length) != 0 || (*arguments)[length] != '=')
      continue;
    char *end = NULL;
    int64_t size = strtoll(*arguments + length + 1, &end, 10);
    if (size < 0 || *end) {
      fprintf(stderr, "error: '%s' gives no size\n", *arguments);
      exit(1);
    }
    return size;
  }
  return 1;
}

static glassine_tensor make_input(const glassine_port *port, char **arguments) {
  int64_t *shape = zeros(port->rank, sizeof *shape);
  size_t count = 1, size = element_bytes(port);
  for (size_t axis = 0; axis < port->rank; ++axis) {
    int varies = port->dims[axis] < 0;
    shape[axis] = varies ? chosen(port->dim_names[axis], arguments) : port->dims[axis];
    count *= (size_t)shape[axis];
  }
  return (glassine_tensor){port->dtype, port->rank, shape, zeros(count, size), count * size};
}

/* `dim_names` is needed only where a dimension is -1. */
static void print_shape(const char *role, const char *name, size_t rank, const int64_t *dims,
                        const char *const *dim_names) {
  printf("%-6s %s [", role, name);
  for (size_t axis = 0; axis < rank; ++axis) {
    fputs(axis > 0 ? ", " : "", stdout);
    if (dims[axis] < 0 && dim_names)
      fputs(dim_names[axis], stdout);
    else
      printf("%" PRId64, dims[axis]);
  }
  fputs("]", stdout);
}

static void print_ports(const char *role, const glassine_port *ports, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    print_shape(role, ports[i].name, ports[i].rank, ports[i].dims, ports[i].dim_names);
    puts("");
  }
}

/* The hook. After a step, `step->writes` also shows the tensors that it made. */
static int time_step(void *user, glassine_phase phase, const glassine_step *step) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double *started = user, ms = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
  if (phase == GLASSINE_BEFORE)
    *started = ms;
  else
    printf("%9.3f ms  %-18s %s\n", ms - *started, step->op, step->name);
  return 0;
}

/* Gives each output that did not fit a buffer of the size that the run asked for. */
static void grow_buffers(glassine_output *outputs, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (outputs[i].tensor.bytes > outputs[i].capacity) {
      free(outputs[i].buffer);
      outputs[i].capacity = outputs[i].tensor.bytes;
      outputs[i].buffer = zeros(outputs[i].capacity, 1);
    }
  }
}

int main(int argc, char **argv) {
  (void)argc;
  const glassine_api *api = model_get_api(GLASSINE_API_VERSION);
  glassine_model *model = NULL;
  glassine_context *context = NULL;
  glassine_error error;
  check(api->open_model(NULL, &model, &error), &error);
  check(api->create_context(model, 0, &context, &error), &error);

  const glassine_signature *ports = api->signature(model);
  size_t input_count = ports->input_count, output_count = ports->output_count;
  print_ports("input", ports->inputs, input_count);
  print_ports("output", ports->outputs, output_count);

  glassine_tensor *inputs = zeros(input_count, sizeof *inputs);
  for (size_t i = 0; i < input_count; ++i)
    inputs[i] = make_input(&ports->inputs[i], argv + 1);
  /* The outputs go to our own buffers. These start empty, and the first runs say what they need. */
  glassine_output *outputs = zeros(output_count, sizeof *outputs);
  for (size_t i = 0; i < output_count; ++i)
    outputs[i].buffer = zeros(0, 1);
  glassine_status status = GLASSINE_OK;
  do {
    grow_buffers(outputs, output_count);
    status = api->run(context, inputs, input_count, outputs, output_count, NULL, &error);
  } while (status == GLASSINE_OUTPUT_TOO_SMALL);
  check(status, &error);

  double started = 0;
  api->set_hook(context, time_step, &started);
  check(api->run(context, inputs, input_count, outputs, output_count, NULL, &error), &error);

  for (size_t i = 0; i < output_count; ++i) {
    const glassine_tensor *result = &outputs[i].tensor;
    print_shape("result", ports->outputs[i].name, result->rank, result->shape, NULL);
    printf(", %zu bytes\n", result->bytes);
    free(outputs[i].buffer);
  }
  for (size_t i = 0; i < input_count; ++i) {
    free((void *)inputs[i].shape);
    free((void *)inputs[i].data);
  }
  free(inputs);
  free(outputs);
  api->destroy_context(context);
  api->close_model(model);
  return 0;
}
