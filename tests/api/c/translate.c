/* `heed translate` as a C program: translate [FOLDER] [LOAD-OPTION...] -- [OPTION...] < LINES.
 * With -DMODEL=NAME it uses that exported library, and takes no folder. It fails if several threads
 * at once do not get the answers that one does, and copies its memory map to the file `maps`. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MODEL
#define LOAD(words, model) API(load)(words, model)
#else
#define MODEL heed
#define LOAD(words, model) API(load)((words)[0], (words) + 1, model)
#endif
#define JOIN(prefix, name) prefix##_##name
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define API(name) PREFIXED(MODEL, name)
#define QUOTE(file) #file
#define HEADER(name) QUOTE(name.h) /* NOLINT(bugprone-macro-parentheses): a file name. */
#include HEADER(MODEL)

enum { kMostLines = 1000, kCallers = 3, kRounds = 3 };

static API(model) * model;
static char* lines[kMostLines];
static size_t count;
static const char* const* options;
static API(answers) * expected;

static void check(API(error) * error) {
  if (error == NULL) return;
  fprintf(stderr, "error %d: %s\n", API(error_status)(error), API(error_message)(error));
  API(error_free)(error);
  exit(2);
}

static API(answers) * translate(void) {
  API(answers) * answers;
  check(API(translate)(model, (const char* const*)lines, count, options, &answers));
  return answers;
}

static void* compare(void* unused) {
  for (int round = 0; round < kRounds; ++round) {
    API(answers)* found = translate();
    for (size_t line = 0; line < count; ++line) {
      if (strcmp(API(answers_text)(found, line, 0), API(answers_text)(expected, line, 0)) != 0 ||
          API(answers_score)(found, line, 0) != API(answers_score)(expected, line, 0))
        exit(3);
    }
    API(answers_free)(found);
  }
  return unused;
}

static void print(size_t line) {
  for (size_t rank = 0; rank < API(answers_ranks)(expected, line); ++rank) {
    printf("%s%s\t%.17g\t%.17g", rank > 0 ? "\t" : "", API(answers_text)(expected, line, rank),
           API(answers_score)(expected, line, rank),
           API(answers_log_probability)(expected, line, rank));
  }
  printf("\n");
  const char* warning = API(answers_warning)(expected, line);
  if (warning != NULL) fprintf(stderr, "warning: stdin:%zu: %s\n", line + 1, warning);
}

static void copy_maps(void) {
  FILE* from = fopen("/proc/self/maps", "r");
  FILE* to = fopen("maps", "w");
  for (int c; (c = getc(from)) != EOF;) putc(c, to);
  fclose(from);
  fclose(to);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc && options == NULL; ++i) {
    if (strcmp(argv[i], "--") != 0) continue;
    argv[i] = NULL;
    options = (const char* const*)argv + i + 1;
  }
  for (size_t size = 0; count < kMostLines && getline(&lines[count], &size, stdin) > 0; size = 0)
    ++count;
  check(LOAD((const char* const*)argv + 1, &model));
  expected = translate();

  pthread_t callers[kCallers];
  for (int i = 0; i < kCallers; ++i) pthread_create(&callers[i], NULL, compare, NULL);
  for (int i = 0; i < kCallers; ++i) pthread_join(callers[i], NULL);
  copy_maps();
  API(model_free)(model);
  for (size_t line = 0; line < API(answers_lines)(expected); ++line) print(line);
  API(answers_free)(expected);
  return 0;
}
