# systemd looks under lib, and never under lib64 or a directory for one architecture.
install(FILES dragon-serve.service dragon-gpus.service dragon-audit@.service dragon-audit@.timer
  DESTINATION lib/systemd/system)
install(FILES dragon.sysusers RENAME dragon.conf DESTINATION lib/sysusers.d)

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/dragon)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${documents})
install(FILES dragon_gpu.yaml gpu_server.yaml crontab nagios.cfg alerts.yml alertmanager.yml
  DESTINATION ${documents}/examples)
install(PROGRAMS slurm-shards slurm-servers DESTINATION ${documents}/examples)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME dragon)
set(CPACK_PACKAGE_CONTACT "The DRAGON project <dragon@example.org>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "hash large amounts of data on every CPU, GPU and server")
set(CPACK_PACKAGE_DESCRIPTION "Makes and verifies standard manifests, compares copies, finds and
repairs bit rot, and reclaims duplicate space. NVIDIA GPUs are used if their driver is installed.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# The UCX plugin is a package of its own, so that the programs can be installed without UCX.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
if(TARGET dragon_ucx)
  list(APPEND CPACK_COMPONENTS_ALL ucx)
endif()
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME dragon)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SUGGESTS "dragon-ucx, openssh-client, openssl")
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/postinst ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
set(CPACK_DEBIAN_UCX_PACKAGE_DEPENDS "dragon (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_UCX_DESCRIPTION "This plugin sends the data over RDMA or shared memory, through UCX.")
include(CPack)
