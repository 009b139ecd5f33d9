rehome_test(plugin_lib_test LINK rehome_lib_transfer LOADS store-dir)
