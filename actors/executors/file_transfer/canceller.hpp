// Cancels a blocking file transfer from another thread.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include <sys/types.h>

#include "actors/executors/delivery/curl_handle.hpp"

namespace waybill::delivery {

/// Shuts down the sockets of the attached handles, which also unblocks libssh.
class Canceller {
 public:
  void attach(CurlHandle& handle);
  /// For a handle that replaces the callbacks that `attach` has set.
  int close_socket(int socket);
  bool is_cancelled();
  std::vector<int> list_open_sockets();
  /// Also fails new connections until `reset`, or until `begin_cleanup` if `allows_cleanup` is set.
  void cancel(bool allows_cleanup = false);
  /// Returns whether a failed upload may connect again to remove its files.
  bool begin_cleanup();
  void reset();

 private:
  std::mutex mutex_;
  /// Each with its inode. libcurl 7.88 closes a socket that never connected without a callback, and the
  /// descriptor may then be reused.
  std::map<int, ino_t> sockets_;
  bool cancelled_ = false;
  bool allows_cleanup_ = true;
};

}  // namespace waybill::delivery
