# The install rules, in two components, and the CPack settings for one Debian package per component.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME server)
install(TARGETS waybill)
install(FILES ${packaging}/waybill.service DESTINATION lib/systemd/system)
install(FILES ${packaging}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME waybill)
install(FILES ${packaging}/waybill.toml schemas/openapi.yaml schemas/asyncapi.yaml schemas/event.fbs
  DESTINATION ${CMAKE_INSTALL_DATADIR}/waybill)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/waybill)
set(layers actors archive as2 client cluster embedded engine events executors journal library projections
  schemas supervisor task_json)
list(TRANSFORM layers PREPEND waybill_)
install(TARGETS ${layers} EXPORT waybill-targets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/waybill
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY tools/clients/cpp/include/waybill TYPE INCLUDE)
install(EXPORT waybill-targets NAMESPACE waybill:: DESTINATION ${cmake_directory})
write_basic_package_version_file(waybill-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${packaging}/waybill-config.cmake ${PROJECT_BINARY_DIR}/waybill-config-version.cmake
  tools/cmake/Dependencies.cmake tools/cmake/FindCAF.cmake DESTINATION ${cmake_directory})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The waybill project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME waybill)
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION net)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The server with its dashboard, and the command line.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "adduser, ca-certificates, tzdata")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA ${packaging}/postinst ${packaging}/prerm ${packaging}/postrm)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libwaybill-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++ library: a client, a worker, and the engine to embed.")
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS libabsl-dev libboost1.81-dev libcaf-dev libcctz-dev
  libcurl4-openssl-dev liblz4-dev librdkafka-dev libsimdjson-dev libspdlog-dev libsqlite3-dev libssh-dev libssl-dev
  libunistring-dev libxxhash-dev libzstd-dev pkg-config tzdata zlib1g-dev)
include(CPack)
