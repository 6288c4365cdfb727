heed_test(frontend_test heed_driver heed_io)
