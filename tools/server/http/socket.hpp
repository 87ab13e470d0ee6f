// A client's byte stream, with or without TLS.
#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace waybill::http {

/// Loop thread only. At most one read and one write may be pending.
class Socket {
 public:
  /// Receives the number of bytes transferred: 0 at the end of the stream or on an error.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_read(std::size_t bytes) = 0;
    virtual void on_written(std::size_t bytes) = 0;
  };

  virtual ~Socket() = default;
  virtual void read_some(std::span<char> destination, std::shared_ptr<Listener> listener) = 0;
  virtual void write_some(std::string_view bytes, std::shared_ptr<Listener> listener) = 0;
  virtual void shutdown_send() = 0;
  virtual void close() = 0;
};

}  // namespace waybill::http
