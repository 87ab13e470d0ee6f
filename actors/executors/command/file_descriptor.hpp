// Owns a file descriptor.
#pragma once

#include <utility>

#include <unistd.h>

namespace waybill {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// -1 if there is none.
  int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

}  // namespace waybill
