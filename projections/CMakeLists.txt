waybill_layer(projections NEVER_INCLUDES actors/ tools/ caf/ boost/beast)
target_link_libraries(waybill_projections PUBLIC waybill_journal PRIVATE SQLite3::SQLite3)
