rehome_test(builds_test LINK builds-parts LOADS builds registry store-dir)
