// The list of algorithms. To add one, make a folder that defines describe_NAME() and, for a GPU,
// launch_NAME() in a device.cu, and add its row here. A row's position is the algorithm's number in
// the protocol and in databases, so new rows go at the end.
#pragma once

#define DRAGON_ALGORITHMS(CPU_AND_GPU, CPU_ONLY) \
  CPU_AND_GPU(blake3)                            \
  CPU_AND_GPU(sha256)                            \
  CPU_AND_GPU(md5)                               \
  CPU_AND_GPU(xxh128)                            \
  CPU_AND_GPU(xxh3)                              \
  CPU_AND_GPU(crc32)                             \
  CPU_AND_GPU(crc32c)                            \
  CPU_AND_GPU(crc64nvme)                         \
  CPU_ONLY(sha1)                                 \
  CPU_ONLY(sha512)                               \
  CPU_ONLY(xxh32)                                \
  CPU_ONLY(xxh64)                                \
  CPU_ONLY(sha224)                               \
  CPU_ONLY(sha384)                               \
  CPU_ONLY(blake2b)                              \
  CPU_ONLY(sha3_256)                             \
  CPU_ONLY(sha3_512)                             \
  CPU_ONLY(adler32)                              \
  CPU_ONLY(xet)
