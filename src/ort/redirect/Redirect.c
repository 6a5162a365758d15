/* An auditor for the dynamic loader (see rtld-audit(7)), which `glassine exec` names in LD_AUDIT.
   Whenever a process asks for ONNX Runtime's library, this answers with Glassine's.

   LD_LIBRARY_PATH would lose to an RPATH, and LD_PRELOAD to a `dlopen` by path. The auditor is in
   every process below `exec`, so it does without even the C library. */

#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static char replacement[PATH_MAX];

/* The rest of `text` if it starts with `prefix`, and otherwise null. */
static const char *after(const char *text, const char *prefix) {
  while (text && *prefix)
    text = *text == *prefix++ ? text + 1 : NULL;
  return text;
}

/* The path is copied, since a program may write over its environment. */
__attribute__((constructor)) static void readEnvironment(int argc, char **argv, char **variables) {
  (void)argc, (void)argv;
  for (; variables && *variables; ++variables) {
    const char *path = after(*variables, "GLASSINE_EXEC_LIBRARY=");
    for (size_t i = 0; path && path[i] && i + 1 < sizeof replacement; ++i)
      replacement[i] = path[i];
  }
}

static bool isHexDigit(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }

/* libonnxruntime.so with any version, or libonnxruntime-1a2b3c4d.so as a wheel renames it. */
static bool namesOnnxRuntime(const char *path) {
  const char *name = path;
  for (; *path; ++path)
    name = *path == '/' ? path + 1 : name;
  const char *rest = after(name, "libonnxruntime");
  while (after(rest, "-"))
    for (++rest; isHexDigit(*rest);)
      ++rest;
  return after(rest, ".so") != NULL;
}

unsigned la_version(unsigned newest) { return replacement[0] ? newest : 0; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  (void)cookie, (void)stage;
  return namesOnnxRuntime(name) ? replacement : (char *)name;
}
