waybill_layer(export NEVER_INCLUDES caf/ tools/cli/)
target_link_libraries(waybill_export PUBLIC waybill_audit PRIVATE waybill_api)
