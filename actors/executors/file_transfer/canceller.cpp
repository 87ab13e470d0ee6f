#include "actors/executors/file_transfer/canceller.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace waybill::delivery {
namespace {

ino_t get_inode(int socket) {
  struct stat status{};
  fstat(socket, &status);
  return status.st_ino;
}

}  // namespace

void Canceller::attach(CurlHandle& handle) {
  const curl_sockopt_callback on_open = [](void* self, curl_socket_t socket, curlsocktype) -> int {
    auto& canceller = *static_cast<Canceller*>(self);
    const std::lock_guard lock(canceller.mutex_);
    canceller.sockets_[socket] = get_inode(socket);
    return canceller.cancelled_ ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
  };
  const curl_closesocket_callback on_close = [](void* self, curl_socket_t socket) {
    return static_cast<Canceller*>(self)->close_socket(socket);
  };
  const curl_xferinfo_callback on_progress = [](void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Canceller*>(self)->is_cancelled() ? 1 : 0;
  };
  handle.set(CURLOPT_SOCKOPTFUNCTION, on_open);
  handle.set(CURLOPT_CLOSESOCKETFUNCTION, on_close);
  handle.set(CURLOPT_XFERINFOFUNCTION, on_progress);
  for (const auto data : {CURLOPT_SOCKOPTDATA, CURLOPT_CLOSESOCKETDATA, CURLOPT_XFERINFODATA})
    handle.set(data, this);
  handle.set(CURLOPT_NOPROGRESS, 0L);
}

int Canceller::close_socket(int socket) {
  const std::lock_guard lock(mutex_);
  sockets_.erase(socket);
  return close(socket);
}

bool Canceller::is_cancelled() {
  const std::lock_guard lock(mutex_);
  return cancelled_;
}

std::vector<int> Canceller::list_open_sockets() {
  const std::lock_guard lock(mutex_);
  std::vector<int> open_sockets;
  for (const auto& [socket, inode] : sockets_) {
    if (get_inode(socket) == inode) open_sockets.push_back(socket);
  }
  return open_sockets;
}

void Canceller::cancel(bool allows_cleanup) {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  allows_cleanup_ &= allows_cleanup;
  for (const auto& [socket, inode] : sockets_) {
    if (get_inode(socket) == inode) shutdown(socket, SHUT_RDWR);
  }
}

bool Canceller::begin_cleanup() {
  const std::lock_guard lock(mutex_);
  if (allows_cleanup_) cancelled_ = false;
  return allows_cleanup_;
}

void Canceller::reset() {
  const std::lock_guard lock(mutex_);
  cancelled_ = false;
  allows_cleanup_ = true;
}

}  // namespace waybill::delivery
