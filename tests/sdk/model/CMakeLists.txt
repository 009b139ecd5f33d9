rehome_test(model_test LOADS store-dir)
