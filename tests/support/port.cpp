#include "tests/support/port.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <system_error>

namespace waybill::test {

ReservedPort::ReservedPort() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int enabled = 1;
  if (::bind(socket_, reinterpret_cast<sockaddr*>(&address), size) ||
      ::setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) ||
      ::getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size)) {
    throw std::system_error(errno, std::generic_category(), "reserving a port");
  }
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { ::close(socket_); }

}  // namespace waybill::test
