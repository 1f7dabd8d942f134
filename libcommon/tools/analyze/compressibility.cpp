#include "tools/analyze/compressibility.h"

#include <lz4.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/limits.h"
#include "base/thread.h"
#include "io/reader.h"

namespace dragon::analyze {
namespace {

// Chunks are compressed until the standard error of the saving is this low, or the sample runs out.
constexpr double kCompressionErrorMax = 0.015;
constexpr size_t kCompressedChunksMax = 2048;
// Four times LZ4's window, and eight times zlib's.
constexpr size_t kCompressedPieceBytesMax = 256 * kKiB;

struct Sizes {
  double plain = 0;
  double lz4 = 0;
  double zlib = 0;
  double zstd = 0;
};

// Of a long chunk, compresses one piece at an offset that the key picks. Nullopt on a read error.
std::optional<Sizes> compress_chunk(Reader& reader, const Key& key,
                                    const Compressibility::ChunkLocation& location, Log& log) {
  std::vector<u8> plain(std::min<size_t>(location.length, kCompressedPieceBytesMax));
  const u64 offset = location.offset + key.low % (location.length - plain.size() + 1);
  try {
    Reader::Handle file = reader.open(*location.file, ReadMode::blocking);
    reader.read(file, offset, plain);
    Reader::close(std::move(file));
  } catch (const InputError& error) {
    if (error.kind != InputError::Kind::changed && !error.is_absence())
      log.message(location.file->path,
                  error.text() + "; it is left out of the sample for compression");
    return {};
  }
  // Data that would grow counts at its original size.
  std::vector<u8> packed(plain.size());
  const auto size = static_cast<int>(plain.size());
  const int lz4_bytes = ::LZ4_compress_default(reinterpret_cast<const char*>(plain.data()),
                                               reinterpret_cast<char*>(packed.data()), size, size);
  uLongf zlib_bytes = packed.size();
  const int status = ::compress(packed.data(), &zlib_bytes, plain.data(), plain.size());
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  const size_t zstd_bytes = ::ZSTD_compress(packed.data(), packed.size(), plain.data(),
                                            plain.size(), ZSTD_CLEVEL_DEFAULT);
  if (::ZSTD_getErrorCode(zstd_bytes) == ZSTD_error_memory_allocation) throw std::bad_alloc();

  const auto scaled = [&](bool fits, double bytes) {
    return std::min<double>(location.bytes, (fits ? bytes : size) * location.length / size);
  };
  return Sizes{static_cast<double>(location.bytes), scaled(lz4_bytes > 0, lz4_bytes),
               scaled(status == Z_OK, static_cast<double>(zlib_bytes)),
               scaled(::ZSTD_isError(zstd_bytes) == 0, static_cast<double>(zstd_bytes))};
}

struct Share {
  double value;
  double standard_error;
};

Share share_left(const std::vector<Sizes>& sample, double Sizes::*packed) {
  double plain_sum = 0;
  double packed_sum = 0;
  for (const Sizes& sizes : sample) {
    plain_sum += sizes.plain;
    packed_sum += sizes.*packed;
  }
  const double share = packed_sum / plain_sum;
  double squares = 0;
  for (const Sizes& sizes : sample) squares += std::pow(sizes.*packed - share * sizes.plain, 2);
  return {share, std::sqrt(squares) / plain_sum};
}

}  // namespace

void Compressibility::add(const Key& key, ChunkLocation location) {
  locations_.emplace(key, std::move(location));
  if (locations_.size() <= kCompressedChunksMax) return;
  key_threshold_ = locations_.extract(std::prev(locations_.end())).key().high;
}

std::optional<Compression> Compressibility::measure(Storage& storage, unsigned threads,
                                                    Log& log) const {
  constexpr size_t kBatchChunks = 64;
  constexpr unsigned kThreadsMax = 8;
  const size_t parts = std::min(threads, kThreadsMax);
  const std::vector<std::pair<Key, ChunkLocation>> locations(locations_.begin(), locations_.end());
  std::vector<Sizes> sample;
  std::optional<Compression> found;
  for (size_t start = 0; start < locations.size(); start += kBatchChunks) {
    std::vector<std::optional<Sizes>> batch(std::min(kBatchChunks, locations.size() - start));
    const auto compress_part = [&](size_t part) {
      Reader reader(storage);
      for (size_t i = part; i < batch.size(); i += parts)
        batch[i] =
            compress_chunk(reader, locations[start + i].first, locations[start + i].second, log);
    };
    std::vector<std::future<void>> work;
    while (work.size() < parts)
      work.push_back(start_async([&, part = work.size()] { compress_part(part); }));
    for (std::future<void>& part : work) part.get();
    for (const std::optional<Sizes>& sizes : batch) {
      if (sizes) sample.push_back(*sizes);
    }
    if (sample.empty()) continue;

    const Share lz4 = share_left(sample, &Sizes::lz4);
    const Share zlib = share_left(sample, &Sizes::zlib);
    const Share zstd = share_left(sample, &Sizes::zstd);
    found = {sample.size(), 1 - lz4.value, 1 - zlib.value, 1 - zstd.value};
    if (sample.size() >= kBatchChunks && std::max({lz4.standard_error, zlib.standard_error,
                                                   zstd.standard_error}) < kCompressionErrorMax)
      break;
  }
  return found;
}

}  // namespace dragon::analyze
