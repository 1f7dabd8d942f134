find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(UV_LIBRARY NAMES uv uv_a REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)
find_library(SQLITE_LIBRARY sqlite3 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)

# The GPU worker is implemented apart, so that the tests can link a stand-in for the CUDA runtime.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(engine/workers/gpu|net/ucx/plugin)/")
add_library(dragon_common STATIC ${sources})
target_compile_definitions(dragon_common PRIVATE DRAGON_VERSION="${PROJECT_VERSION}")
target_include_directories(dragon_common PUBLIC .)
target_include_directories(dragon_common SYSTEM PUBLIC ${CEREAL_INCLUDE_DIR})
target_include_directories(dragon_common SYSTEM PRIVATE ${CLI11_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(dragon_common
  PUBLIC dragon_kernels Threads::Threads
         $<IF:$<BOOL:${DRAGON_STATIC_LIBRARIES}>,fmt::fmt-header-only,fmt::fmt>
         ${UV_LIBRARY} nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::SSL ${LZ4_LIBRARY} ${ZSTD_LIBRARY} ${YAML_LIBRARY} ${SQLITE_LIBRARY}
          ${UTF8PROC_LIBRARY} ZLIB::ZLIB ${CMAKE_DL_LIBS})
if(DRAGON_FUZZ)
  target_compile_options(dragon_common PRIVATE -fsanitize=fuzzer-no-link)
endif()
# It needs GnuTLS, which distributions do not ship in a form that can be linked statically.
if(NOT DRAGON_STATIC_LIBRARIES)
  find_library(HTTP_LIBRARY microhttpd REQUIRED)
  target_link_libraries(dragon_common PRIVATE ${HTTP_LIBRARY})
  set_source_files_properties(net/http_server.cpp PROPERTIES
    COMPILE_DEFINITIONS DRAGON_HAS_HTTP SKIP_UNITY_BUILD_INCLUSION ON)
endif()
set(cuda_status "$<IF:$<BOOL:${DRAGON_HAS_CUDA}>,built in$<COMMA> ${nvcc_version},not built in>")
# The dashboard's files become string literals in a source file.
file(GLOB web_files CONFIGURE_DEPENDS tools/dashboard/web/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_files})
foreach(path ${web_files})
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND web_file_list "{\"${name}\", R\"web(${text})web\"},\n")
endforeach()
configure_file(tools/dashboard/web_files.cpp.in web_files.cpp @ONLY)
target_sources(dragon_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_files.cpp)
# CLI11 runs once, and would take a quarter of the whole build to optimise.
set_source_files_properties(cli/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS DRAGON_CUDA_STATUS="${cuda_status}" COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
# Compiling a folder at a time takes a third as long, since its files share most of their templates.
set_target_properties(dragon_common PROPERTIES UNITY_BUILD ${DRAGON_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  string(REGEX REPLACE "/[^/]*$" "" folder ${source})
  string(REPLACE / _ folder ${folder})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# Only the plugin links to UCX. The programs look for it by a path from their own directory.
if(DRAGON_UCX)
  find_library(UCP_LIBRARY ucp)
  find_library(UCS_LIBRARY ucs)
  if(UCP_LIBRARY AND UCS_LIBRARY)
    file(GLOB ucx CONFIGURE_DEPENDS net/ucx/plugin/*.cpp)
    add_library(dragon_ucx MODULE ${ucx})
    target_include_directories(dragon_ucx PRIVATE . ${PROJECT_SOURCE_DIR})
    target_link_libraries(dragon_ucx PRIVATE ${UCP_LIBRARY} ${UCS_LIBRARY})
    set_target_properties(dragon_ucx PROPERTIES PREFIX "" OUTPUT_NAME ucx CXX_VISIBILITY_PRESET hidden
      UNITY_BUILD ${DRAGON_UNITY} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/dragon)
    install(TARGETS dragon_ucx LIBRARY DESTINATION lib/dragon COMPONENT ucx)
    set_source_files_properties(net/ucx/loader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
      COMPILE_DEFINITIONS DRAGON_UCX_PLUGIN="../lib/dragon/ucx.so")
  elseif(DRAGON_UCX STREQUAL "AUTO")
    message(STATUS "No UCX: its plugin is not built")
  else()
    message(FATAL_ERROR "DRAGON_UCX is on, but UCX was not found")
  endif()
endif()

file(GLOB gpu CONFIGURE_DEPENDS engine/workers/gpu/*.cpp)
list(FILTER gpu EXCLUDE REGEX without_cuda)
set(DRAGON_GPU_WORKER_SOURCES ${gpu} PARENT_SCOPE)
if(DRAGON_HAS_CUDA)
  add_library(dragon_gpu OBJECT ${gpu})
  set_target_properties(dragon_gpu PROPERTIES UNITY_BUILD ${DRAGON_UNITY})
  target_link_libraries(dragon_gpu PUBLIC dragon_common dragon_device_kernels)
else()
  add_library(dragon_gpu OBJECT engine/workers/gpu/without_cuda.cpp)
  target_link_libraries(dragon_gpu PUBLIC dragon_common)
endif()
