rehome_test(replica_test LINK replica-parts LOADS replica store-dir)
