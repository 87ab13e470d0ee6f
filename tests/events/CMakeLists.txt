waybill_test(events waybill_events)
