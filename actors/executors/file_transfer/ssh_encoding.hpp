// The data types of SSH messages (RFC 4251, 5), which SFTP and key files use too.
#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace waybill::delivery {

template <std::unsigned_integral Integer>
void append_ssh_field(std::string& output, Integer value) {
  for (std::size_t index = sizeof value; index-- > 0;) output += static_cast<char>(value >> (8 * index));
}

inline void append_ssh_field(std::string& output, std::string_view bytes) {
  append_ssh_field(output, static_cast<std::uint32_t>(bytes.size()));
  output += bytes;
}

/// Throws std::out_of_range if a field extends beyond the input. The input outlives it.
class SshDecoder {
 public:
  explicit SshDecoder(std::string_view input) : input_(input) {}

  bool is_at_end() const { return input_.empty(); }

  std::string_view read_bytes(std::size_t count) {
    if (count > input_.size()) throw std::out_of_range("an SSH field is truncated");
    const std::string_view bytes = input_.substr(0, count);
    input_.remove_prefix(count);
    return bytes;
  }

  template <std::unsigned_integral Integer = std::uint32_t>
  Integer read_integer() {
    Integer value = 0;
    for (const char byte : read_bytes(sizeof value)) value = (value << 8) | static_cast<unsigned char>(byte);
    return value;
  }

  std::string_view read_string() { return read_bytes(read_integer()); }

 private:
  std::string_view input_;
};

}  // namespace waybill::delivery
