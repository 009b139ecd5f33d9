rehome_test(store_s3_test LINK store-s3-parts LOADS store-s3 store-dir)
