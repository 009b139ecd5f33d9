rehome_test(kit_test LINK rehome-kit)
