heed_test(models_test heed_frontend heed_runtime heed_io)
