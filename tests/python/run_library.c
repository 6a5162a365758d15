/* Loads the library that is named, and runs it on two threads. Its inputs come from stdin and its
   outputs go to stdout, each as int64s for the type, rank, size in bytes and shape, and then the
   elements. It exits with the library's status. */

#include "glassine/glassine.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PORTS = 64, CANNOT_LOAD = 100, SHORT_INPUT };

static void *take(size_t bytes) {
  void *data = malloc(bytes + 1);
  if (fread(data, 1, bytes, stdin) != bytes)
    exit(SHORT_INPUT);
  return data;
}

static glassine_tensor read_tensor(void) {
  int64_t *head = take(3 * sizeof *head);
  glassine_tensor tensor = {(int32_t)head[0], (size_t)head[1], NULL, NULL, (size_t)head[2]};
  tensor.shape = take(tensor.rank * sizeof *tensor.shape);
  tensor.data = take(tensor.bytes);
  free(head);
  return tensor;
}

static void write_tensor(const glassine_tensor *tensor) {
  int64_t head[] = {tensor->dtype, (int64_t)tensor->rank, (int64_t)tensor->bytes};
  fwrite(head, sizeof head, 1, stdout);
  fwrite(tensor->shape, sizeof *tensor->shape, tensor->rank, stdout);
  fwrite(tensor->data, 1, tensor->bytes, stdout);
}

int main(int argc, char **argv) {
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    return CANNOT_LOAD;
  }
  const glassine_api *(*get_api)(uint32_t);
  *(void **)&get_api = dlsym(library, "glassine_get_api");
  const glassine_api *api = get_api(GLASSINE_API_VERSION);

  glassine_model *model = NULL;
  glassine_context *context = NULL;
  glassine_error error;
  glassine_status status = api->open_model(NULL, &model, &error);
  if (!status)
    status = api->create_context(model, 2, &context, &error);
  if (!status) {
    const glassine_signature *ports = api->signature(model);
    static glassine_tensor inputs[MAX_PORTS];
    static glassine_output outputs[MAX_PORTS];
    for (size_t i = 0; i < ports->input_count; ++i)
      inputs[i] = read_tensor();
    status =
        api->run(context, inputs, ports->input_count, outputs, ports->output_count, NULL, &error);
    for (size_t i = 0; !status && i < ports->output_count; ++i)
      write_tensor(&outputs[i].tensor);
  }
  if (status)
    fprintf(stderr, "%s\n", error.message);
  api->destroy_context(context);
  api->close_model(model);
  return dlclose(library) ? CANNOT_LOAD : (int)status;
}
