waybill_layer(audit NEVER_INCLUDES caf/ tools/server/api/ tools/cli/ tools/server/http/)
target_link_libraries(waybill_audit PUBLIC waybill_archive PRIVATE SQLite3::SQLite3)
