# These run compiled code, and need no compiler, so that models can ship without it.
add_library(heed_generate STATIC decoding_step.cpp generator.cpp search.cpp translator.cpp)
target_link_libraries(heed_generate PUBLIC heed_data)

add_library(heed_decode STATIC bleu_tokens.cpp evaluation.cpp jit_model.cpp metrics.cpp prompts.cpp
                               scorer.cpp trained_model.cpp)
target_link_libraries(heed_decode PUBLIC heed_generate heed_runs)

# Search scans the whole vocabulary at every step, and the metrics every n-gram of a test set.
set_source_files_properties(search.cpp bleu_tokens.cpp metrics.cpp PROPERTIES COMPILE_OPTIONS -O2)
