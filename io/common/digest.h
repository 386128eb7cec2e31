// A hash that detects damaged or edited data. Restarts store it, so the algorithm must never change.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <string>
#include <type_traits>

namespace mdgpu::io {

// The FNV-1a hash, applied to whole numbers rather than bytes. After each number the high half is XORed into
// the low half, so that high bits affect the 32-bit result.
class Digest {
 public:
  // Takes numbers, and ranges of them to any depth.
  template <typename... Values>
  Digest& add(const Values&... values) {
    (add_one(values), ...);
    return *this;
  }

  std::uint32_t value() const { return static_cast<std::uint32_t>(hash_); }
  std::string text() const { return fmt::format("{:08x}", value()); }

 private:
  template <typename Value>
  void add_one(const Value& value) {
    if constexpr (std::is_same_v<Value, double>) {
      add_one(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_same_v<Value, char>) {
      add_one(static_cast<unsigned char>(value));  // The signedness of char differs between processors.
    } else if constexpr (std::is_integral_v<Value>) {
      hash_ = (hash_ ^ static_cast<std::uint64_t>(value)) * 0x100000001B3;
      hash_ ^= hash_ >> 32;
    } else {
      for (const auto& each : value) add_one(each);
    }
  }

  std::uint64_t hash_ = 0xCBF29CE484222325;
};

}  // namespace mdgpu::io
