waybill_layer(archive NEVER_INCLUDES actors/ caf/)
target_link_libraries(waybill_archive PUBLIC waybill_projections PRIVATE PkgConfig::zstd)
