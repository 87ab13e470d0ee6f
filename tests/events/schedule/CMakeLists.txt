waybill_test(schedules waybill_actors ${CCTZ_LIBRARY})
