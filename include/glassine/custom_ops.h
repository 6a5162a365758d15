/* The C interface of ops that users write. Valid as C99 and as C++.

   An op has a shape rule, which the compiler calls, and a function, which each run calls. Neither
   may throw or jump out, or keep a pointer that it was given. Both return 0 if they succeed. They
   are called on the thread that asked for the work, so several calls may be in progress at once. */

#ifndef GLASSINE_CUSTOM_OPS_H
#define GLASSINE_CUSTOM_OPS_H

#include "glassine.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GLASSINE_CUSTOM_OP_VERSION 1

/* Numbered as in ONNX's AttributeProto.AttributeType. Each comment describes `value`. */
typedef enum glassine_attribute_kind {
  GLASSINE_ATTRIBUTE_FLOAT = 1,  /* float32, of rank 0. */
  GLASSINE_ATTRIBUTE_INT = 2,    /* int64, of rank 0. */
  GLASSINE_ATTRIBUTE_STRING = 3, /* uint8, of rank 1. A zero follows, so it is a C string too. */
  GLASSINE_ATTRIBUTE_TENSOR = 4, /* Any tensor. */
  GLASSINE_ATTRIBUTE_FLOATS = 6, /* float32, of rank 1. */
  GLASSINE_ATTRIBUTE_INTS = 7,   /* int64, of rank 1. */
  GLASSINE_ATTRIBUTE_STRINGS = 8 /* Strings, of rank 1. */
} glassine_attribute_kind;

typedef struct glassine_attribute {
  const char *name;
  glassine_attribute_kind kind;
  glassine_tensor value;
} glassine_attribute;

/* A node that uses the op, as the model has it. */
typedef struct glassine_custom_node {
  /* The version of the op's domain that the model imports. */
  int64_t opset;
  /* Both count those that are left out by an empty name. */
  size_t input_count;
  size_t output_count;
  const glassine_attribute *attributes;
  size_t attribute_count;
} glassine_custom_node;

/* A size while the model is compiled. If `formula` is 0, it is the number `value`. Otherwise it
   depends on the run, and only the functions of `glassine_inference` can compute with it. */
typedef struct glassine_dim {
  int64_t value;
  size_t formula;
} glassine_dim;

/* As the `value` of an output's dim: only the op's function can tell this size. */
#define GLASSINE_SIZE_FROM_RUN INT64_MIN

typedef struct glassine_type {
  /* 0 for an input that is left out. */
  int32_t dtype;
  size_t rank;
  const glassine_dim *shape;
  /* The elements of a small tensor of integers, if the compiler knows them. Else null. */
  const glassine_dim *values;
} glassine_type;

typedef enum glassine_arithmetic {
  GLASSINE_ADD = 0,
  GLASSINE_SUBTRACT = 1,
  GLASSINE_MULTIPLY = 2,
  GLASSINE_FLOOR_DIVIDE = 3,
  GLASSINE_MIN = 4,
  GLASSINE_MAX = 5
} glassine_arithmetic;

typedef enum glassine_relation { GLASSINE_EQUAL = 0, GLASSINE_AT_MOST = 1 } glassine_relation;

/* One call of a shape rule. If one of these functions fails, so does the compilation. */
typedef struct glassine_inference glassine_inference;
struct glassine_inference {
  glassine_custom_node node;
  const glassine_type *inputs;

  /* Declares the next output. The rule must declare all that the node names, and may add more. */
  void (*add_output)(glassine_inference *self, int32_t dtype, size_t rank,
                     const glassine_dim *shape);
  glassine_dim (*combine)(glassine_inference *self, glassine_dim a, glassine_arithmetic arithmetic,
                          glassine_dim b);
  /* Returns 1 or 0, or -1 once the inference has failed. An answer that is not proved is an
     assumption, which each run checks: a session compiles again for inputs that break it. */
  int (*holds)(glassine_inference *self, glassine_dim a, glassine_relation relation,
               glassine_dim b);
  /* A dim as text, such as "2*batch". */
  const char *(*describe)(glassine_inference *self, glassine_dim dim);
  /* Refuses the node with a copy of `message`, and returns 1. */
  int (*fail)(glassine_inference *self, const char *message);
};

/* One call of an op's function. */
typedef struct glassine_call glassine_call;
struct glassine_call {
  glassine_custom_node node;
  /* They must not be written to. One that is left out has the `dtype` 0. */
  const glassine_tensor *inputs;

  /* Returns uninitialised memory for an output. Call it once for each output that the rule
     declares. It returns null, and the run fails, if the type breaks the rule or memory is short.
   */
  void *(*output)(glassine_call *self, size_t index, int32_t dtype, size_t rank,
                  const int64_t *shape);
  /* Returns a copy that lasts long enough to be an element of an output, as an input's strings do.
     It returns null, and the run fails, if memory is short. */
  const char *(*copy_string)(glassine_call *self, const char *text);
  /* Fails the run with a copy of `message`, and returns 1. */
  int (*fail)(glassine_call *self, const char *message);
};

struct glassine_custom_op {
  /* GLASSINE_CUSTOM_OP_VERSION. */
  uint32_t version;
  /* "" is ONNX's own domain. */
  const char *domain;
  const char *op_type;
  /* The shape rule. A compiled library does not call it, and so takes null. */
  int (*infer)(void *user, glassine_inference *inference);
  int (*compute)(void *user, glassine_call *call);
  void *user;
  /* Not 0 if equal inputs may give different outputs. `diff` then takes the outputs as they are. */
  int is_random;
};

/* What a library of ops defines. Returns its ops, and their number in `count`. */
__attribute__((visibility("default"))) const glassine_custom_op *glassine_custom_ops(size_t *count);

/* The node's attribute of that name and kind, or null. */
static inline const glassine_tensor *glassine_find_attribute(const glassine_custom_node *node,
                                                             const char *name,
                                                             glassine_attribute_kind kind) {
  for (size_t i = 0; i < node->attribute_count; ++i)
    if (node->attributes[i].kind == kind && strcmp(node->attributes[i].name, name) == 0)
      return &node->attributes[i].value;
  return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
