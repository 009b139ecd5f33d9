rehome_test(operations_test LINK rehome_operations LOADS store-dir)
