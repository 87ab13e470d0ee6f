#include "tests/support/raw_connection.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace waybill::test {

RawConnection::RawConnection(const Server& server, std::string_view first_bytes)
    : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval timeout{.tv_sec = default_timeout_ms / 1000};
  ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), "connect");
  }
  send(first_bytes);
}

RawConnection::~RawConnection() { ::close(socket_); }

void RawConnection::send(std::string_view bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string RawConnection::read(std::string_view delimiter) const {
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (delimiter.empty() || !text.contains(delimiter)) {
    const ssize_t size = ::recv(socket_, chunk.data(), chunk.size(), 0);
    if (size < 0 && errno == EAGAIN) throw std::runtime_error("read timed out after receiving: " + text);
    if (size <= 0) break;
    text.append(chunk.data(), size);
  }
  return text;
}

std::string make_request_head(const Server& server, const std::string& method_and_path,
                              const std::string& extra_headers) {
  return method_and_path + " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer " + server.token + "\r\n" +
         extra_headers + "\r\n";
}

}  // namespace waybill::test
