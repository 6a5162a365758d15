/* Appends rows to a cache of two heads that is both an input and an output, and prints it. */

#include "libgrow.h"
#include <stdio.h>
#include <string.h>

enum { HEADS = 2, ROOM = 3, SIZE = 16 };

static const glassine_api *api;
static glassine_context *context;
static glassine_error error;
static float cache[HEADS][ROOM][SIZE];
static glassine_output outputs[2];
static int copies;

static int count_copies(void *user, glassine_phase phase, const glassine_step *step) {
  (void)user;
  copies += phase == GLASSINE_AFTER && strstr(step->name, "copy") != NULL;
  return 0;
}

static glassine_status append(int64_t length, void *buffer) {
  float row[HEADS][SIZE];
  int64_t past[] = {1, HEADS, length, SIZE}, added[] = {1, HEADS, 1, SIZE};
  glassine_tensor inputs[] = {{GLASSINE_FLOAT32, 4, past, cache, length * sizeof row},
                              {GLASSINE_FLOAT32, 4, added, row, sizeof row}};
  for (int head = 0; head < HEADS; ++head)
    for (int i = 0; i < SIZE; ++i)
      row[head][i] = (float)(10 * head + length + 1);
  outputs[0].buffer = buffer;
  outputs[0].capacity = sizeof cache;
  copies = 0;
  return api->run(context, inputs, 2, outputs, 2, NULL, &error);
}

static int fill(const char *title) {
  memset(cache, 0, sizeof cache);
  for (int64_t length = 0; length < ROOM; ++length)
    if (append(length, cache))
      return puts(error.message);
  const float *sums = outputs[1].tensor.data;
  printf("%s: %d copies a step, sums %g and %g, rows", title, copies, sums[0], sums[SIZE]);
  for (int row = 0; row < HEADS * ROOM; ++row)
    printf(" %g", cache[row / ROOM][row % ROOM][SIZE - 1]);
  return puts("");
}

int main(void) {
  glassine_model *model = NULL;
  size_t count = 0;
  api = grow_get_api(GLASSINE_API_VERSION);
  if (api->open_model(NULL, &model, &error) || api->create_context(model, 1, &context, &error))
    return 1;
  const glassine_cache *caches = api->caches(model, &count);
  for (size_t i = 0; i < count; ++i)
    printf("input %zu, output %zu, axis %zu, grows %d\n", caches[i].input, caches[i].output,
           caches[i].axis, caches[i].grows);
  api->set_hook(context, count_copies, NULL);
  fill("dense");
  api->set_cache_capacity(context, ROOM);
  fill("with room");
  if (append(ROOM, cache) == GLASSINE_OUTPUT_TOO_SMALL)
    puts(error.message);
  if (append(1, NULL) == GLASSINE_BAD_ARGUMENT)
    puts(error.message);
  api->destroy_context(context);
  api->close_model(model);
  return 0;
}
