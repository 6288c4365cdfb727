/* Heed's C API: translate with a trained model, or run a spec on your own arrays. */
#ifndef HEED_H_INCLUDED
#define HEED_H_INCLUDED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C. */

/* ---- Errors and options ----
 *
 * A function that can fail returns NULL for success. Otherwise it returns an error, which you free,
 * and sets its last argument's target to NULL. Any function may be called from any thread, on a
 * handle that other threads are using, until that handle is freed. To free NULL does nothing.
 *
 * `options` is NULL, or a list that ends in NULL. Each item is one of the command line's flags,
 * without its dashes: "beam=5", or "sample" for a switch. */

typedef struct heed_error heed_error;

typedef enum heed_status {
  HEED_OK = 0,
  HEED_INVALID = 1, /* A mistake in the arguments, or in what they name. */
  HEED_NO_MEMORY = 2,
  HEED_SYSTEM = 3,  /* The operating system refused something, such as a thread. */
  HEED_INTERNAL = 4 /* A bug in Heed. */
} heed_status;

heed_status heed_error_status(const heed_error* error);
/* Never NULL. It lasts as long as the error. */
const char* heed_error_message(const heed_error* error);
void heed_error_free(heed_error* error);

/* Of Heed, as in "0.1.0". */
const char* heed_version(void);

/* ---- Translating, classifying and tagging ---- */

typedef struct heed_model heed_model;
typedef struct heed_answers heed_answers;

/* Answers `count` lines of UTF-8. Calls from several threads run at the same time.
 * Options: batch, beam, n-best, length-penalty, min-length, max-length, no-repeat, replace-unknown,
 * prefix, sample, temperature, top-k, top-p and seed; and first-line, the number of lines[0], which
 * with the seed decides the samples. */
heed_error* heed_translate(heed_model* model, const char* const* lines, size_t count,
                           const char* const* options, heed_answers** answers);
void heed_model_free(heed_model* model);

/* Lines and ranks count from 0, and rank 0 is the best. Past their ends, these give 0, NULL or NaN.
 * Strings last as long as the answers, which may outlive the model. */
size_t heed_answers_lines(const heed_answers* answers);
/* From 1 to n-best. An empty or unusable line has one answer, whose text is empty. */
size_t heed_answers_ranks(const heed_answers* answers, size_t line);
const char* heed_answers_text(const heed_answers* answers, size_t line, size_t rank);
double heed_answers_score(const heed_answers* answers, size_t line, size_t rank);
double heed_answers_log_probability(const heed_answers* answers, size_t line, size_t rank);
/* Says why a line was repaired or not answered, or its answer cut; NULL if none of those. */
const char* heed_answers_warning(const heed_answers* answers, size_t line);
void heed_answers_free(heed_answers* answers);

/* ---- Loading a run ---- */

/* Loads and compiles a folder that `heed train` wrote.
 * Options: threads (for each call), precision and cpu; and ensemble=FOLDER, for each further run.
 */
heed_error* heed_load(const char* folder, const char* const* options, heed_model** model);

/* ---- Running a spec on arrays ---- */

typedef struct heed_function heed_function;
typedef struct heed_results heed_results;

typedef enum heed_type { HEED_F32 = 0, HEED_I32 = 1, HEED_F64 = 2, HEED_I64 = 3 } heed_type;

/* Row-major and dense. Floats as HEED_F32 and ids as HEED_I32 are read where they lie. */
typedef struct heed_tensor {
  const char* name;
  heed_type type;
  size_t rank;
  const int64_t* shape;
  const void* data;
} heed_tensor;

/* Checks the spec at a path, or the shipped model of that name; or the spec in `text`.
 * Options: set, fn, weights, seed (of the parameters, without weights), threads, precision (f32 by
 * default) and cpu. */
heed_error* heed_compile(const char* path_or_name, const char* const* options,
                         heed_function** function);
heed_error* heed_compile_text(const char* text, const char* const* options,
                              heed_function** function);
/* The compiler's warnings, ready to print; NULL if there are none. */
const char* heed_function_warnings(const heed_function* function);
/* The parameters in turn, with their values; NULL past the last. */
const heed_tensor* heed_function_parameter(const heed_function* function, size_t index);
void heed_function_free(heed_function* function);

/* Does what `heed run` does. The first call with each set of options generates code, and calls on
 * one function take turns. The tensors are the spec's inputs, with or without a batch axis, and
 * NAME.length for those that are padded. One with a parameter's name stands in for it in this call.
 * Options: watch and seed; and grad, which adds grad.NAME for each parameter and float input. Those
 * are gradients of `loss`, unless you give the gradients of outputs, as tensors named grad.OUTPUT.
 */
heed_error* heed_run(heed_function* function, const heed_tensor* tensors, size_t count,
                     const char* const* options, heed_results** results);

/* These give NULL past the last result, or for an unknown name. Tensors last as long as the
 * results, which may outlive the function. */
const heed_tensor* heed_results_at(const heed_results* results, size_t index);
const heed_tensor* heed_results_find(const heed_results* results, const char* name);
void heed_results_free(heed_results* results);

/* NOLINTEND(modernize-use-using, performance-enum-size) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
