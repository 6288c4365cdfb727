heed_test(ir_test heed_test_support)
