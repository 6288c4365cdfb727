heed_test(models_test heed_driver heed_io)
