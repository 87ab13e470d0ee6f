# A separate library, since the embedded engine uses the same JSON for tasks.
waybill_layer(task_json)
target_link_libraries(waybill_task_json PUBLIC waybill_events)
