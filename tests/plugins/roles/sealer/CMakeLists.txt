rehome_test(sealer_test LINK sealer-parts)
