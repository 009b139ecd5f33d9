rehome_test(moves_test LINK rehome_moves)
