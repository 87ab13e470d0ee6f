// A raw TCP connection to a test server, for malformed or partial requests.
#pragma once

#include <string>
#include <string_view>

#include "tests/support/server.hpp"

namespace waybill::test {

class RawConnection {
 public:
  explicit RawConnection(const Server& server, std::string_view first_bytes = {});
  RawConnection(const RawConnection&) = delete;
  ~RawConnection();

  /// Ignores errors, since the server may have closed the connection.
  void send(std::string_view bytes) const;
  /// Reads until `delimiter` arrives or, if it is empty, until the server closes. Throws on timeout.
  std::string read(std::string_view delimiter = {}) const;

 private:
  int socket_;
};

/// Returns the request line and headers, with the administrator's token. `extra_headers` is complete lines.
std::string make_request_head(const Server& server, const std::string& method_and_path,
                              const std::string& extra_headers = {});

}  // namespace waybill::test
