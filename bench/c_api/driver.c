/* Translates the lines of stdin through libheed or an exported library, which it opens by name so
 * that one program serves both. Each caller takes an equal share of the lines.
 *
 *   driver LIBRARY PREFIX FOLDER|- CALLERS LOAD-OPTION OPTION...
 *
 * It prints the translations, and on stderr the seconds that translating alone took. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api/c/heed.h"

enum { kMostLines = 100000, kMostCallers = 64 };

typedef struct {
  pthread_t thread;
  size_t first;
  size_t count;
  heed_answers* answers;
} Share;

static void* library;
static const char* prefix;
static heed_model* model;
static char* lines[kMostLines];
static const char* const* options;

static void* find(const char* name) {
  char symbol[128];
  snprintf(symbol, sizeof symbol, "%s_%s", prefix, name);
  return dlsym(library, symbol);
}
#define CALL(name) ((__typeof__(heed_##name)*)find(#name))

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(const heed_error* error) {
  if (error != NULL) fail(CALL(error_message)(error));
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void* translate(void* argument) {
  Share* share = argument;
  check(CALL(translate)(model, (const char* const*)lines + share->first, share->count, options,
                        &share->answers));
  return NULL;
}

int main(int argc, char** argv) {
  const size_t callers = argc > 5 ? strtoul(argv[4], NULL, 10) : 0;
  if (callers < 1 || callers > kMostCallers) fail("see the top of driver.c for its arguments");
  library = dlopen(argv[1], RTLD_NOW);
  if (library == NULL) fail(dlerror());
  prefix = argv[2];
  options = (const char* const*)argv + 6;
  const char* loading[] = {argv[5], NULL};
  heed_error* (*load_exported)(const char* const*, heed_model**) = find("load");
  check(strcmp(argv[3], "-") == 0 ? load_exported(loading, &model)
                                  : CALL(load)(argv[3], loading, &model));

  size_t count = 0;
  for (size_t size = 0; count < kMostLines && getline(&lines[count], &size, stdin) > 0; size = 0)
    ++count;
  Share shares[kMostCallers];
  const double start = now();
  for (size_t i = 0; i < callers; ++i) {
    shares[i].first = count * i / callers;
    shares[i].count = count * (i + 1) / callers - shares[i].first;
    pthread_create(&shares[i].thread, NULL, translate, &shares[i]);
  }
  for (size_t i = 0; i < callers; ++i) pthread_join(shares[i].thread, NULL);
  fprintf(stderr, "%f\n", now() - start);
  for (size_t i = 0; i < callers; ++i) {
    for (size_t line = 0; line < shares[i].count; ++line)
      puts(CALL(answers_text)(shares[i].answers, line, 0));
  }
  return 0;
}
