find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# An object library of code for one instruction set. It is optimised in every kind of build, and
# UBSan and TSan are off for it: its arithmetic is unsigned, and checking it takes minutes.
function(dragon_instruction_set name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LEVEL" "SOURCES;FLAGS")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${arg_LEVEL}>:DRAGON_LEVEL=${arg_LEVEL}>)
  target_compile_options(${name} PRIVATE -O2 -g0 -Wno-psabi ${arg_FLAGS})
  if(DRAGON_SANITIZE)
    target_compile_options(${name} PRIVATE -fno-sanitize=undefined,thread)
  endif()
  if(DRAGON_SANITIZE MATCHES "address")
    target_compile_options(${name} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
endfunction()

# In any algorithm's folder, lanes.cpp is compiled for each SIMD level and device.cu by nvcc.
file(GLOB lanes CONFIGURE_DEPENDS */lanes.cpp)
file(GLOB device CONFIGURE_DEPENDS */device.cu)
file(GLOB_RECURSE plain CONFIGURE_DEPENDS *.cpp)
list(FILTER plain EXCLUDE REGEX "/(lanes|instructions|fold)[.]cpp$")
set(DRAGON_LANE_SOURCES ${lanes} PARENT_SCOPE)

dragon_instruction_set(lanes_portable LEVEL portable SOURCES ${lanes})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # These keep GCC to the order in which the rounds are written.
  set_source_files_properties(blake3/lanes.cpp PROPERTIES COMPILE_OPTIONS
    "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fno-schedule-insns2>")
  dragon_instruction_set(lanes_avx2 LEVEL avx2 SOURCES ${lanes} FLAGS -mavx2)
  # GCC 12 wrongly warns about the undefined vectors in its own AVX-512 header.
  dragon_instruction_set(lanes_avx512 LEVEL avx512 SOURCES ${lanes}
    FLAGS -mavx512f -mavx512vl -mavx512bw
          "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  dragon_instruction_set(extensions SOURCES sha256/instructions.cpp crc/fold.cpp
    FLAGS -msse4.1 -msha -mpclmul)
  dragon_instruction_set(wide_extensions SOURCES crc/fold.cpp FLAGS -mavx2 -mpclmul -mvpclmulqdq)
  set(instruction_sets lanes_avx2 lanes_avx512 extensions wide_extensions)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  dragon_instruction_set(lanes_neon LEVEL neon SOURCES ${lanes})
  dragon_instruction_set(extensions SOURCES sha256/instructions.cpp crc/fold.cpp
    FLAGS -march=armv8-a+crypto)
  set(instruction_sets lanes_neon extensions)
else()
  message(FATAL_ERROR "DRAGON runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
set(DRAGON_INSTRUCTION_SETS ${instruction_sets} PARENT_SCOPE)

add_library(dragon_kernels STATIC ${plain})
foreach(objects lanes_portable ${instruction_sets})
  target_sources(dragon_kernels PRIVATE $<TARGET_OBJECTS:${objects}>)
endforeach()
target_include_directories(dragon_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(dragon_kernels SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(dragon_kernels PUBLIC OpenSSL::Crypto PRIVATE ZLIB::ZLIB)

set(DRAGON_DEVICE_SOURCES ${device} PARENT_SCOPE)
if(DRAGON_HAS_CUDA)
  add_library(dragon_device_kernels STATIC ${device})
  target_link_libraries(dragon_device_kernels PUBLIC dragon_kernels)
  target_include_directories(dragon_device_kernels SYSTEM INTERFACE
    ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_options(dragon_device_kernels PRIVATE
    $<$<BOOL:${DRAGON_WERROR}>:--Werror=all-warnings -Xptxas=--warn-on-spills,--warn-on-local-memory-usage>)
endif()
