# Test code is not worth optimising, except for the oracles and the kernels on the stand-in.
set(quick_to_compile -O0 -g1)

add_library(test_support OBJECT support/oracle.cpp)
target_include_directories(test_support PUBLIC .)
target_include_directories(test_support SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC dragon_kernels)
target_compile_options(test_support PRIVATE -O2 -fno-sanitize=address,undefined)
# The linker may take shared_ptr's code from Catch's main, so ThreadSanitizer must see that one.
set_source_files_properties(support/oracle.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

find_package(Catch2 QUIET)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3 AND NOT CMAKE_CROSSCOMPILING)
  target_link_libraries(test_support PUBLIC Catch2::Catch2WithMain)
else()
  target_sources(test_support PRIVATE support/catch_main.cpp)
  set_source_files_properties(support/catch_main.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g0")
endif()

function(dragon_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} support/levels.cpp ${arg_SOURCES})
  set_source_files_properties(support/levels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(${name} PRIVATE test_support ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE ${quick_to_compile})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(dragon_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC test_support $<TARGET_NAME_IF_EXISTS:dragon_common>)
  target_compile_options(${name} PRIVATE ${quick_to_compile})
endfunction()

dragon_test_objects(kernel_cases unit/kernels_test.cpp)
dragon_test_program(kernel-tests LIBRARIES kernel_cases)
add_test(NAME kernels COMMAND kernel-tests)
if(DRAGON_KERNELS_ONLY)
  return()
endif()

if(DRAGON_SANITIZE STREQUAL "thread")
  target_sources(dragon_common PRIVATE support/visible_close.cpp)
  target_link_options(dragon_common INTERFACE LINKER:--undefined=syscall)
endif()

# The 16-lane source on baseline instructions, so that it is tested on processors without AVX-512.
# These objects are linked in place of the library's own.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT DRAGON_SANITIZE)
  dragon_instruction_set(lanes_emulated LEVEL avx512 SOURCES ${DRAGON_LANE_SOURCES} FLAGS -O1)
  dragon_test_program(kernel-tests-16-lanes LIBRARIES kernel_cases lanes_emulated)
  target_compile_definitions(kernel-tests-16-lanes PRIVATE DRAGON_EMULATED_AVX512)
  add_test(NAME kernels-16-lanes COMMAND kernel-tests-16-lanes)
endif()

# The GPU worker and the device kernels, compiled for the host.
set(on_host)
foreach(source ${DRAGON_DEVICE_SOURCES})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME algorithm)
  file(CONFIGURE OUTPUT on_host/${algorithm}.cpp CONTENT "#include \"${source}\"\n")
  list(APPEND on_host ${CMAKE_CURRENT_BINARY_DIR}/on_host/${algorithm}.cpp)
endforeach()
add_library(gpu_stand_in OBJECT support/cuda_stand_in/runtime.cpp ${on_host} ${DRAGON_GPU_WORKER_SOURCES})
target_include_directories(gpu_stand_in PRIVATE support/cuda_stand_in)
target_link_libraries(gpu_stand_in PUBLIC dragon_common)
target_compile_options(gpu_stand_in PRIVATE -O1 -fno-strict-aliasing)
set_target_properties(gpu_stand_in PROPERTIES UNITY_BUILD ${DRAGON_UNITY} UNITY_BUILD_MODE GROUP)
set_source_files_properties(${DRAGON_GPU_WORKER_SOURCES} PROPERTIES UNITY_GROUP worker)

foreach(tool dragon-hash dragon-serve dragon-probe dragon-bench)
  add_executable(${tool}-stand-in)
  target_link_libraries(${tool}-stand-in PRIVATE ${tool}-objects gpu_stand_in)
  set_target_properties(${tool}-stand-in PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
# The sanitizers have their own versions of the system calls that the model replaces.
if(NOT DRAGON_SANITIZE)
  add_executable(dragon-hash-model support/cuda_stand_in/cost_model.cpp support/cuda_stand_in/virtual_clock.cpp)
  target_link_libraries(dragon-hash-model PRIVATE dragon-hash-objects gpu_stand_in)
  set_target_properties(dragon-hash-model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
add_library(nvidia-ml SHARED support/cuda_stand_in/nvml.cpp)
# Like the real one, it is called through types of the caller's own making.
target_compile_options(nvidia-ml PRIVATE -fno-sanitize=undefined)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)

dragon_test_objects(scratch support/scratch.cpp support/server_process.cpp)
file(GLOB units CONFIGURE_DEPENDS sim/*.cpp unit/*.cpp)
list(FILTER units EXCLUDE REGEX kernels_test)
dragon_test_program(unit-tests LIBRARIES scratch gpu_stand_in SOURCES ${units})
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ${DRAGON_UNITY} UNITY_BUILD_BATCH_SIZE 6)
# It makes up as many as ten billion chunks.
if(NOT DRAGON_SANITIZE)
  set_source_files_properties(unit/analyze_test.cpp PROPERTIES
    COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
endif()
add_test(NAME units COMMAND unit-tests)

dragon_test_objects(contract_cases contract/worker_test.cpp contract/failure_test.cpp)
set_target_properties(contract_cases PROPERTIES UNITY_BUILD ${DRAGON_UNITY})
dragon_test_program(contract-tests LIBRARIES contract_cases scratch gpu_stand_in)
add_test(NAME contract COMMAND contract-tests)
# However busy the machine is, one engine must have released its GPUs before the next starts.
set(contract_environment STAND_IN_DEVICES=2 DRAGON_SERVE=$<TARGET_FILE:dragon-serve-stand-in>
  DRAGON_TIMEOUTS=other_gpus=60s,gpu_stop=60s,ucx_setup=60s)
set_tests_properties(contract PROPERTIES TIMEOUT 900 ENVIRONMENT "${contract_environment}")
if(TARGET dragon_ucx)
  dragon_test_program(bulk-channel-tests LIBRARIES dragon_common SOURCES contract/bulk_channel_test.cpp)
  add_test(NAME bulk_channel COMMAND bulk-channel-tests)
  add_test(NAME contract_ucx COMMAND contract-tests)
  set_tests_properties(bulk_channel contract_ucx PROPERTIES TIMEOUT 900
    ENVIRONMENT "${contract_environment};DRAGON_TEST_UCX=1")
endif()
if(DRAGON_HAS_CUDA)
  # Needs a GPU, so it is run by scripts/gpu-check and not from here.
  dragon_test_program(gpu-tests LIBRARIES contract_cases scratch dragon_gpu)
endif()

find_library(IPSEC_MB_LIBRARY IPSec_MB)
find_library(ISAL_LIBRARY isal)
if(IPSEC_MB_LIBRARY AND ISAL_LIBRARY)
  add_executable(kernel-peers EXCLUDE_FROM_ALL benchmarks/kernel_peers.cpp)
  target_link_libraries(kernel-peers PRIVATE dragon_common ${IPSEC_MB_LIBRARY} ${ISAL_LIBRARY})
  set_target_properties(kernel-peers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

add_library(failing-calls MODULE support/failing_calls.cpp)
target_compile_options(failing-calls PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(failing-calls PRIVATE -fno-sanitize=all)
target_link_libraries(failing-calls PRIVATE ${CMAKE_DL_LIBS})

find_path(FUSE_INCLUDE_DIR fuse_lowlevel.h PATH_SUFFIXES fuse3)
find_library(FUSE_LIBRARY fuse3)
if(FUSE_INCLUDE_DIR AND FUSE_LIBRARY)
  foreach(name quirky slow)
    add_executable(${name}-fs support/${name}_fs.cpp)
    target_include_directories(${name}-fs SYSTEM PRIVATE ${FUSE_INCLUDE_DIR})
    target_compile_options(${name}-fs PRIVATE -O1 -g1 -fno-sanitize=all)
    target_link_options(${name}-fs PRIVATE -fno-sanitize=all)
    target_link_libraries(${name}-fs PRIVATE ${FUSE_LIBRARY})
    set_target_properties(${name}-fs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
endif()

# The targets are compiled in every build, so that they are linted and cannot fall behind.
dragon_test_objects(fuzz_targets fuzz/main.cpp fuzz/databases.cpp fuzz/exchange.cpp fuzz/files.cpp fuzz/frames.cpp)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ${DRAGON_UNITY})
if(DRAGON_FUZZ)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets dragon_gpu -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

# The distribution's pytest belongs to the distribution's Python, which may not be first on the PATH.
execute_process(COMMAND python3 -c "import pytest" RESULT_VARIABLE lacks_pytest OUTPUT_QUIET ERROR_QUIET)
set(python $<IF:$<BOOL:${lacks_pytest}>,/usr/bin/python3,python3>)

# These limits only end a test that hangs, so they leave room for a slow or busy machine.
set(seconds 900)
if(DRAGON_SANITIZE)
  set(seconds 2400)
endif()
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py system/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REPLACE test_ "" name ${name})
  add_test(NAME ${name} COMMAND ${python} -B -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${seconds}
    ENVIRONMENT "DRAGON_BUILD=${PROJECT_BINARY_DIR};DRAGON_SANITIZE=${DRAGON_SANITIZE}")
endforeach()
# With DRAGON_SLOW_TESTS=1 these build a fresh clone, and release 1.
set_tests_properties(install release_1 PROPERTIES TIMEOUT 3600)
