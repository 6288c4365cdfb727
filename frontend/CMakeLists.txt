heed_library(heed_frontend heed_ir fmt::fmt)

heed_embed(heed_frontend library_files.cpp ${PROJECT_SOURCE_DIR}/models/lib/*.heed
           [[{"lib/@name@", @literal@},]])
heed_embed(heed_frontend shipped_models.cpp ${PROJECT_SOURCE_DIR}/models/*.heed
           [[{"@name@", @literal@},]])
