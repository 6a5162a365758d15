/* Two models in one program, as a service would use them: one shrinks drawings and the other reads
   them. The weights are opened once, and each request has a thread and contexts of its own. */

#include "libdigits.h"
#include "libshrink.h"

#include <pthread.h>
#include <stdio.h>

enum { SIDE = 16, MAX_BATCH = 3, REQUESTS = 3 };

/* Three drawings, side by side. */
static const char sheet[SIDE][MAX_BATCH * SIDE + 1] = {
    "    #########         ####            ####      ",
    "    ##########       ######           #####     ",
    "          ####      ###  ###          #####     ",
    "          ###      ###    ###        ######     ",
    "          ###      ###     ###      #######     ",
    "         ###       ###     ###        #####     ",
    "    ##########     ###     ###        #####     ",
    "    ##########     ###     ###        #####     ",
    "       ####        ###     ###        #####     ",
    "       ###         ###     ###        #####     ",
    "      ###          ###     ###        #####     ",
    "      ###          ###    ###         #####     ",
    "     ###           ####  ####         #####     ",
    "     ###            ########          #####     ",
    "    ###              ######           #####     ",
    "    ###               ####            #####     ",
};

typedef struct {
  const glassine_api *api;
  glassine_model *model;
} Model;

typedef struct {
  const Model *shrink, *digits;
  int64_t batch;
  /* Places on the sheet. */
  int drawings[MAX_BATCH];
  int64_t answers[MAX_BATCH];
  int failed;
  glassine_error error;
} Request;

static void *serve(void *argument) {
  Request *request = argument;
  uint8_t ink[MAX_BATCH][SIDE][SIDE];
  for (int i = 0; i < request->batch; ++i)
    for (int y = 0; y < SIDE; ++y)
      for (int x = 0; x < SIDE; ++x)
        ink[i][y][x] = sheet[y][request->drawings[i] * SIDE + x] == '#';
  int64_t shape[] = {request->batch, 1, SIDE, SIDE};
  glassine_tensor drawings = {GLASSINE_UINT8, 4, shape, ink, (size_t)shape[0] * sizeof ink[0]};

  /* The images and the probabilities stay in their contexts' memory. The answers come to ours. */
  glassine_output images = {0};
  glassine_output results[2] = {{.buffer = request->answers, .capacity = sizeof request->answers}};
  const glassine_api *shrink = request->shrink->api, *digits = request->digits->api;
  glassine_context *shrinking = NULL, *reading = NULL;
  glassine_error *error = &request->error;
  request->failed = shrink->create_context(request->shrink->model, 1, &shrinking, error) ||
                    digits->create_context(request->digits->model, 1, &reading, error) ||
                    shrink->run(shrinking, &drawings, 1, &images, 1, NULL, error) ||
                    digits->run(reading, &images.tensor, 1, results, 2, NULL, error);
  shrink->destroy_context(shrinking);
  digits->destroy_context(reading);
  return NULL;
}

static int fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  return 1;
}

int main(void) {
  Model shrink = {shrink_get_api(GLASSINE_API_VERSION), NULL};
  Model digits = {digits_get_api(GLASSINE_API_VERSION), NULL};
  glassine_error error;
  if (shrink.api->open_model(NULL, &shrink.model, &error) ||
      digits.api->open_model(NULL, &digits.model, &error))
    return fail(error.message);

  static Request requests[REQUESTS] = {{.batch = 1, .drawings = {0}},
                                       {.batch = 2, .drawings = {2, 0}},
                                       {.batch = 3, .drawings = {0, 1, 2}}};
  pthread_t threads[REQUESTS];
  for (int i = 0; i < REQUESTS; ++i) {
    requests[i].shrink = &shrink;
    requests[i].digits = &digits;
    if (pthread_create(&threads[i], NULL, serve, &requests[i]) != 0)
      return fail("cannot start a thread");
  }
  for (int i = 0; i < REQUESTS; ++i) {
    pthread_join(threads[i], NULL);
    if (requests[i].failed)
      return fail(requests[i].error.message);
    printf("request %d:", i);
    for (int k = 0; k < requests[i].batch; ++k)
      printf(" %d", (int)requests[i].answers[k]);
    puts("");
  }
  shrink.api->close_model(shrink.model);
  digits.api->close_model(digits.model);
  return 0;
}
