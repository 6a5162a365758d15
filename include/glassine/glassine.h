/* The C interface of a model compiled by Glassine. Valid as C99 and as C++. */

#ifndef GLASSINE_GLASSINE_H
#define GLASSINE_GLASSINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add to this header, so a library serves every version up to its own. */
#define GLASSINE_API_VERSION 4

typedef enum glassine_status {
  GLASSINE_OK = 0,
  /* A null pointer, a wrong count, an unusable output buffer, or a context that is in use. */
  GLASSINE_BAD_ARGUMENT = 1,
  /* The weights file is missing, cut short, or from another compilation. */
  GLASSINE_BAD_WEIGHTS = 2,
  /* This CPU lacks instructions that the kernels use. */
  GLASSINE_UNSUPPORTED_CPU = 3,
  /* An input does not fit the model's signature. */
  GLASSINE_BAD_INPUT = 4,
  /* The inputs' shapes break an assumption under which the model was compiled. */
  GLASSINE_GUARD_FAILED = 5,
  /* A node failed, as by an index out of range, or a size came out negative or absurd. */
  GLASSINE_RUN_FAILED = 6,
  /* An output does not fit its buffer. Its `tensor.bytes` is the size needed. */
  GLASSINE_OUTPUT_TOO_SMALL = 7,
  GLASSINE_OUT_OF_MEMORY = 8,
  GLASSINE_CANCELLED = 9,
  /* A fault in Glassine. */
  GLASSINE_INTERNAL_ERROR = 10
} glassine_status;

/* Element types, numbered as in ONNX's TensorProto.DataType. One of fewer than 8 bits takes the low
   bits of a byte of its own. */
enum {
  GLASSINE_FLOAT32 = 1,
  GLASSINE_UINT8 = 2,
  GLASSINE_INT8 = 3,
  GLASSINE_UINT16 = 4,
  GLASSINE_INT16 = 5,
  GLASSINE_INT32 = 6,
  GLASSINE_INT64 = 7,
  GLASSINE_STRING = 8, /* A `const char *` to UTF-8 that ends with a zero. */
  GLASSINE_BOOL = 9,   /* One byte, 0 or 1. */
  GLASSINE_FLOAT16 = 10,
  GLASSINE_FLOAT64 = 11,
  GLASSINE_UINT32 = 12,
  GLASSINE_UINT64 = 13,
  GLASSINE_BFLOAT16 = 16,
  GLASSINE_FLOAT8_E4M3FN = 17,
  GLASSINE_FLOAT8_E4M3FNUZ = 18,
  GLASSINE_FLOAT8_E5M2 = 19,
  GLASSINE_FLOAT8_E5M2FNUZ = 20,
  GLASSINE_UINT4 = 21,
  GLASSINE_INT4 = 22,
  GLASSINE_FLOAT4_E2M1 = 23,
  GLASSINE_FLOAT8_E8M0 = 24,
  GLASSINE_UINT2 = 25,
  GLASSINE_INT2 = 26,
  GLASSINE_FLOAT6_E2M3 = 27,
  GLASSINE_FLOAT6_E3M2 = 28,
  /* ONNX's other values are tensors of rank 0 here, whose element is a `const glassine_list *`. */
  GLASSINE_SEQUENCE = 128,
  GLASSINE_OPTIONAL = 129, /* No item or one. */
  GLASSINE_MAP = 130       /* Two items of rank 1: the keys and their values. */
};

/* Filled in by a call that fails. Any call takes null instead. */
typedef struct glassine_error {
  char message[4096];
  /* After GLASSINE_GUARD_FAILED, the compiler's number for a guess about the inputs' values that
     was wrong; else -1. A session compiles a variant with it. */
  int64_t guess;
} glassine_error;

/* The weights and the signature. Any number of threads may share one. */
typedef struct glassine_model glassine_model;

/* The memory and threads for one run at a time. Contexts are independent of each other. */
typedef struct glassine_context glassine_context;

/* An input or output, as the model declares it. */
typedef struct glassine_port {
  const char *name;
  int32_t dtype;
  size_t rank;
  /* -1 for a dimension that varies. */
  const int64_t *dims;
  /* The name of each dimension that varies, and "" for the others. */
  const char *const *dim_names;
  /* In ONNX's notation, as "seq(tensor(float))", for a sequence, optional or map; else "". */
  const char *notation;
} glassine_port;

typedef struct glassine_signature {
  const glassine_port *inputs;
  size_t input_count;
  const glassine_port *outputs;
  size_t output_count;
} glassine_signature;

/* An output that is an input with slices added or replaced, such as a decoder's KV cache. If the
   caller gives both the same memory, a run can write the new slices alone. */
typedef struct glassine_cache {
  /* Indices into the signature. */
  size_t input;
  size_t output;
  size_t axis;
  /* Not 0 if the output may be longer along `axis` than the input. */
  int grows;
} glassine_cache;

/* A dense row-major tensor, aligned for its element type. Only `set_cache_capacity` leaves gaps. */
typedef struct glassine_tensor {
  int32_t dtype;
  size_t rank;
  const int64_t *shape;
  const void *data;
  /* Exactly the size of the elements. */
  size_t bytes;
} glassine_tensor;

typedef struct glassine_list {
  size_t count;
  const glassine_tensor *items;
} glassine_list;

typedef struct glassine_output {
  /* Set by the caller: memory of `capacity` bytes for the elements. If it is null, they go to
     memory from the run's allocator or, without one, to memory that the context owns. It may be
     the very memory of an input, which the output then replaces, but may overlap none otherwise. */
  void *buffer;
  size_t capacity;
  /* Set by the run. The shape, elements that the context owns, and the strings and lists that
     elements point to last until the context's next run returns, so they can be its inputs. */
  glassine_tensor tensor;
} glassine_output;

/* No callback may throw or jump out. All are called on the thread that called `run`. */
typedef struct glassine_allocator {
  /* Returns memory for output number `index`, or null to fail the run. It is called at most once
     per output, and the memory stays the caller's even if the run fails. `bytes` is never 0. */
  void *(*allocate)(void *user, size_t index, size_t bytes);
  void *user;
} glassine_allocator;

/* A node of the ONNX model. */
typedef struct glassine_node {
  const char *name;
  const char *op;
  /* The dotted path of the module that it was exported from, or "". */
  const char *module_path;
} glassine_node;

/* A tensor of the ONNX model where a kernel finds or leaves it. Strides are in elements. */
typedef struct glassine_view {
  const char *name;
  int32_t dtype;
  size_t rank;
  const int64_t *shape;
  const int64_t *strides;
  const void *data;
} glassine_view;

/* One step: a kernel, a routine for irregular work such as sorting, or a point at which a loop or a
   branch hands tensors on. Its strings last as long as the model, and the rest until the hook
   returns. */
typedef struct glassine_step {
  /* Counts the model's steps from 0. A loop repeats some, and a branch leaves some out. */
  size_t index;
  const char *name;
  const glassine_node *nodes;
  size_t node_count;
  /* Valid before the kernel, which may overwrite them. */
  const glassine_view *reads;
  size_t read_count;
  /* Valid after the kernel, and so are their shapes. */
  const glassine_view *writes;
  size_t write_count;
  /* The ONNX op that it is built around. */
  const char *op;
  /* The least arithmetic and memory traffic that the step needs. A multiply-add counts as two. */
  int64_t operations;
  int64_t bytes;
  /* Why its code cannot run at full speed, such as "scalar loops", or "". */
  const char *handicap;
  /* The iteration of each loop that the step is in, outermost first. */
  const int64_t *iterations;
  size_t loop_depth;

  /* From version 2. How many of `operations` belong to products of 8-bit integers. */
  int64_t integer_operations;
  /* From version 2. The shapes of the operands of a kernel's main op, and then that of its result,
     as `shapes_length` numbers. Each is a rank and then the extents. */
  const int64_t *shapes;
  size_t shapes_length;

  /* From version 4. For each node, the "file:line" that it was exported from, or "". */
  const char *const *sources;
  /* From version 4. The rewrite that makes it round more than its nodes would one by one, such as
     "winograd", or "". */
  const char *approximation;
} glassine_step;

typedef enum glassine_phase { GLASSINE_BEFORE = 0, GLASSINE_AFTER = 1 } glassine_phase;

/* Returns 0 to go on, and anything else to end the run with GLASSINE_CANCELLED. */
typedef int (*glassine_hook)(void *user, glassine_phase phase, const glassine_step *step);

/* Does the tasks in [begin, end). Calls that overlap in time must differ in `thread`, which must be
   below the context's `thread_count`. */
typedef void (*glassine_tasks)(const void *closure, size_t thread, int64_t begin, int64_t end);

/* Calls `run(closure, ...)` on ranges that cover [0, count) once, on any threads, and returns when
   all are done. Those threads must have the default floating-point environment. */
typedef void (*glassine_parallel_for)(void *user, int64_t count, glassine_tasks run,
                                      const void *closure);

/* An op that the user has written. custom_ops.h defines it. */
typedef struct glassine_custom_op glassine_custom_op;

typedef struct glassine_api {
  /* The library's own GLASSINE_API_VERSION. */
  uint32_t version;

  /* Checks the CPU and maps the weights. A null path means the file beside the library:
     libm.weights for libm.so. */
  glassine_status (*open_model)(const char *weights_path, glassine_model **model,
                                glassine_error *error);
  /* The weights stay mapped until the model's contexts are destroyed too. Takes null. */
  void (*close_model)(glassine_model *model);
  const glassine_signature *(*signature)(const glassine_model *model);
  /* A JSON document about the model and its compilation. */
  const char *(*metadata)(const glassine_model *model);

  /* `threads` counts the caller's. 0 means as many as the affinity mask and CPU quota allow. */
  glassine_status (*create_context)(const glassine_model *model, size_t threads,
                                    glassine_context **context, glassine_error *error);
  /* Must come before the library is unloaded, since it ends the context's threads. Takes null. */
  void (*destroy_context)(glassine_context *context);
  size_t (*thread_count)(const glassine_context *context);
  /* Calls `hook` before and after each step. Null removes it. Not during a run. */
  void (*set_hook)(glassine_context *context, glassine_hook hook, void *user);
  /* While `cancelled` is not 0, runs end before their next step with GLASSINE_CANCELLED. May be
     called at any time, from any thread or a signal handler. */
  void (*set_cancelled)(glassine_context *context, int cancelled);

  /* Inputs and outputs are in the signature's order. `allocator` may be null. A failed run leaves
     the context usable. */
  glassine_status (*run)(glassine_context *context, const glassine_tensor *inputs,
                         size_t input_count, glassine_output *outputs, size_t output_count,
                         const glassine_allocator *allocator, glassine_error *error);

  /* Calls `visit` for each step in order, and runs nothing. Only the names, types and ranks
     of its tensors are known then: their shapes, strides and data must not be used. */
  glassine_status (*list_steps)(const glassine_model *model,
                                void (*visit)(void *user, const glassine_step *step), void *user,
                                glassine_error *error);

  /* Calls `poll` between steps, every 20 ms or so of a long run. If it returns other than 0, the
     run ends with GLASSINE_CANCELLED. Null removes it. Not during a run. */
  void (*set_poll)(glassine_context *context, int (*poll)(void *user), void *user);
  /* Runs fail with GLASSINE_OUT_OF_MEMORY, and name their largest buffers, rather than take more
     than `bytes` for the weights, the context's memory and the outputs. So does this call, if no
     run could fit. 0 removes the limit. Not during a run. */
  glassine_status (*set_memory_limit)(glassine_context *context, size_t bytes,
                                      glassine_error *error);

  /* From version 2. */

  /* Runs the context's kernels on the caller's threads, so that many contexts can share one pool.
     The context then starts none of its own. Null undoes it. Not during a run. */
  void (*set_parallel_for)(glassine_context *context, glassine_parallel_for parallel_for,
                           void *user);
  /* The bytes of working memory that the context keeps for its next run. Not during a run. */
  size_t (*kept_bytes)(const glassine_context *context);

  /* The model's caches, and their number in `count`. */
  const glassine_cache *(*caches)(const glassine_model *model, size_t *count);
  /* Says that each cache that grows lies in memory as if its axis had that many positions. Runs
     must then give it as both its input's `data` and its output's `buffer`. The shapes and `bytes`
     of both count only the positions in use. 0 makes caches dense again. Not during a run. */
  void (*set_cache_capacity)(glassine_context *context, size_t positions);

  /* From version 3. */

  /* As `open_model`, for a model that has custom ops. It fails with GLASSINE_BAD_ARGUMENT unless
     `ops` has them all. A later op hides an earlier one of the same name. The array is copied, but
     each `compute` and `user` must stay valid until the model's contexts are destroyed. */
  glassine_status (*open_model_with_ops)(const char *weights_path, const glassine_custom_op *ops,
                                         size_t op_count, glassine_model **model,
                                         glassine_error *error);
} glassine_api;

/* Pass GLASSINE_API_VERSION. Returns null if the library is older than that. Every model's library
   exports this name, for dlsym; a program that links its models calls NAME_get_api instead. */
__attribute__((visibility("default"))) const glassine_api *glassine_get_api(uint32_t version);

#ifdef __cplusplus
}
#endif

#endif
