heed_library(heed_test_support heed_runtime GTest::gtest)
