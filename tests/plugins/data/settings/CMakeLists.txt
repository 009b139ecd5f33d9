rehome_test(settings_test LOADS settings store-dir)
