// Stores the start of a reply's body.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace waybill::delivery {

class BodyPrefix {
 public:
  static constexpr std::size_t default_bytes_max = 16 << 10;

  BodyPrefix() = default;
  explicit BodyPrefix(std::size_t prefix_bytes_max) : prefix_bytes_max_(prefix_bytes_max) {}

  /// Throws std::runtime_error once the body exceeds `body_bytes_max`.
  void add(std::string_view bytes) {
    prefix_.append(bytes.substr(0, prefix_bytes_max_ - prefix_.size()));
    body_size_ += bytes.size();
    if (body_size_ > body_bytes_max) throw std::runtime_error("the reply is longer than 16 MiB");
  }

  const std::string& text() const { return prefix_; }

 private:
  static constexpr std::size_t body_bytes_max = 16 << 20;

  std::size_t prefix_bytes_max_ = default_bytes_max;
  std::string prefix_;
  std::size_t body_size_ = 0;
};

}  // namespace waybill::delivery
