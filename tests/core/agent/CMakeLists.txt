rehome_test(agent_test LINK rehome_agent)
