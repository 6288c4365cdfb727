# These run compiled code, and need no compiler, so that models can ship without it.
add_library(heed_predict STATIC answerer.cpp network.cpp predictor.cpp)
target_link_libraries(heed_predict PUBLIC heed_codec heed_search)

add_library(heed_infer STATIC evaluation.cpp prediction_graph.cpp scorer.cpp translator.cpp)
target_link_libraries(heed_infer PUBLIC heed_predict heed_model)
