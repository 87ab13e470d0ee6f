find_program(NODE node REQUIRED)
find_program(NPM npm REQUIRED)

# Installs the current directory's npm packages into its build directory. Depend on packages.stamp there.
function(waybill_node_packages)
  set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
  add_custom_command(
    OUTPUT packages.stamp
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
    COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch packages.stamp
    DEPENDS ${manifests}
    COMMENT "Fetching npm packages")
endfunction()
