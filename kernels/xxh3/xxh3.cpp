#include "kernels/algorithm.h"
#include "kernels/xxh3/lanes.h"

namespace dragon::kernels::xxh3 {
namespace {

class Stream final : public LibraryStream {
 public:
  Stream(const Library& library, bool wide) : library_(library), wide_(wide) {
    library_.reset(state_);
  }

  std::unique_ptr<LibraryStream> clone() const override { return std::make_unique<Stream>(*this); }
  void update(std::span<const u8> bytes) override {
    library_.update(state_, bytes.data(), bytes.size());
  }
  void finish(u8* digest) const override { library_.finish(state_, wide_, digest); }

 private:
  Library library_;
  bool wide_;
  State state_{};
};

class LibraryHasher final : public Hasher {
 public:
  LibraryHasher(SimdLevel level, bool wide)
      : library_(at_level(level, []<SimdLevel Level>() { return library<Level>(); })),
        wide_(wide) {}

  void hash(std::span<const Segment> segments) override {
    for (const Segment& segment : segments) {
      if (segment.digest != nullptr) {
        library_.whole(segment.bytes.data(), segment.bytes.size(), wide_, segment.digest);
      } else {
        auto& stream = std::get<LibraryState>(*segment.partial).stream;
        if (!stream) stream = std::make_unique<Stream>(library_, wide_);
        stream->update(segment.bytes);
      }
    }
  }

 private:
  Library library_;
  bool wide_;
};

template <bool Wide>
AlgorithmInfo describe(Algorithm id, std::string_view name, std::string_view tag) {
  return {.id = id,
          .name = name,
          .tag = tag,
          .digest_bytes = Wide ? 16 : 8,
          .parallelism = Parallelism::library,
          .make_hasher = [](SimdLevel level) -> std::unique_ptr<Hasher> {
            return std::make_unique<LibraryHasher>(level, Wide);
          },
          .outruns_memory = true};
}

}  // namespace
}  // namespace dragon::kernels::xxh3

namespace dragon::kernels {

AlgorithmInfo describe_xxh3() { return xxh3::describe<false>(Algorithm::xxh3, "xxh3", "XXH3"); }
AlgorithmInfo describe_xxh128() {
  return xxh3::describe<true>(Algorithm::xxh128, "xxh128", "XXH128");
}

}  // namespace dragon::kernels
