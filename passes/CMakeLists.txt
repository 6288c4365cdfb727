heed_library(heed_passes heed_ir)
target_link_libraries(heed_passes PRIVATE Boost::headers)
