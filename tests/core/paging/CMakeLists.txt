rehome_test(paging_test LINK rehome_paging LOADS store-dir)
