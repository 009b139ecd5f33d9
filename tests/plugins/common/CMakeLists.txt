rehome_test(plugin_common_test LINK rehome_plugin_common LOADS store-dir)
