rehome_test(edge_test LINK rehome_edge_rules)
