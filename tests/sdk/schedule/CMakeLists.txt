rehome_test(schedule_test LINK rehome_schedule)
