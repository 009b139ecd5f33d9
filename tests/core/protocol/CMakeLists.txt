rehome_test(protocol_test LINK rehome_protocol)
