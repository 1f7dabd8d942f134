// The fields of a message: little-endian integers, and length-prefixed strings and records. A
// reader ignores what follows the fields it knows, in a message and in each record, which is how
// fields are added without a new version.
#pragma once

#include <concepts>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/word.h"

namespace dragon::protocol {

// The peer violated the protocol. Never thrown for a local error.
class Malformed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw Malformed(message);
}

class Writer {
 public:
  template <std::integral Integer>
  void put(Integer value) {
    bytes_.resize(bytes_.size() + sizeof value);
    std::memcpy(bytes_.data() + bytes_.size() - sizeof value, &value, sizeof value);
  }

  // LEB128: seven bits in each byte, the lowest first. The top bit says that more follow.
  void put_varint(u64 value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<u8>(value | 0x80));
    bytes_.push_back(static_cast<u8>(value));
  }

  void put_bytes(std::span<const u8> bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }

  void put_text(std::string_view text) {
    put(static_cast<u32>(text.size()));
    bytes_.insert(bytes_.end(), text.begin(), text.end());
  }

  // Whatever `fields` puts becomes one record.
  template <std::invocable Fields>
  void put_record(Fields fields) {
    const size_t start = bytes_.size();
    put(u32{0});
    fields();
    const auto length = static_cast<u32>(bytes_.size() - start - sizeof(u32));
    std::memcpy(bytes_.data() + start, &length, sizeof length);
  }

  std::span<const u8> bytes() const { return bytes_; }
  std::vector<u8> take() { return std::move(bytes_); }

 private:
  std::vector<u8> bytes_;
};

// Throws Malformed instead of reading past the end.
class Reader {
 public:
  explicit Reader(std::span<const u8> bytes) : rest_(bytes) {}

  template <std::integral Integer>
  Integer get() {
    Integer value;
    std::memcpy(&value, get_bytes(sizeof value).data(), sizeof value);
    return value;
  }

  u64 get_varint() {
    u64 value = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(shift < 64, "a number is too long");
      const auto byte = get<u8>();
      value |= u64{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
  }

  // For a field at the end, which a peer may leave out.
  template <std::integral Integer>
  Integer get_or(Integer otherwise) {
    return rest_.empty() ? otherwise : get<Integer>();
  }

  std::span<const u8> get_bytes(size_t count) {
    if (count > rest_.size()) throw Malformed("a message is shorter than its fields");
    const std::span<const u8> bytes = rest_.first(count);
    rest_ = rest_.subspan(count);
    return bytes;
  }

  std::string get_text() {
    const std::span<const u8> bytes = get_bytes(get<u32>());
    return {bytes.begin(), bytes.end()};
  }

  Reader get_record() { return Reader(get_bytes(get<u32>())); }

  size_t bytes_left() const { return rest_.size(); }

  // The number of items in a list.
  size_t get_count(size_t max) {
    const auto count = get<u32>();
    require(count <= max, "a list is too long");
    return count;
  }

 private:
  std::span<const u8> rest_;
};

}  // namespace dragon::protocol
