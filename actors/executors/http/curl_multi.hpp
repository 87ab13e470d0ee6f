// An epoll loop for libcurl transfers, whose cost depends only on the active transfers.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <absl/container/btree_set.h>
#include <curl/curl.h>

#include "events/support/time.hpp"

namespace waybill::delivery {

/// Only `wake` is thread-safe.
class CurlMulti {
 public:
  using DoneCallback = std::function<void(CURLcode)>;
  using ReadyCallback = std::function<void()>;
  struct Interest {
    bool input = false;
    bool output = false;
    /// On the steady clock.
    Millis deadline = 0;
  };

  CurlMulti();
  CurlMulti(const CurlMulti&) = delete;
  ~CurlMulti();

  /// `on_done` must stay valid until `run_once` calls it or the transfer is removed. A completed transfer
  /// must be removed too.
  void add(CURL* easy, DoneCallback& on_done);
  /// Does nothing if `easy` was not added.
  void remove(CURL* easy) { curl_multi_remove_handle(multi_, easy); }

  /// For a CURLOPT_CONNECT_ONLY socket. Until `unwatch_connection`, `run_once` calls `on_ready` when a
  /// condition of `interest` holds. Spurious calls are possible.
  void watch_connection(curl_socket_t socket, Interest interest, const ReadyCallback& on_ready);
  void unwatch_connection(curl_socket_t socket);

  /// Waits up to `timeout_ms` for events, and advances the transfers.
  void run_once(Millis timeout_ms);
  /// Whether the last `run_once` left ready transfers to the next, to bound its duration.
  bool has_deferred_sockets() const { return has_deferred_sockets_; }
  /// Interrupts the wait of the current or next `run_once`.
  void wake() const;

 private:
  /// A connection stays in the epoll set between its transfers, which saves two system calls on each.
  struct Watch {
    /// The registered epoll events; 0 if the socket is not registered.
    std::uint32_t events = 0;
    /// Whether libcurl currently waits for the socket.
    bool is_polled_by_curl = false;
    /// The close callback is called only for connections, not for the resolver's sockets.
    bool is_connection = false;
    /// Set between `watch_connection` and `unwatch_connection`.
    const ReadyCallback* on_ready = nullptr;
    Millis deadline = 0;
  };

  Watch& get_watch(curl_socket_t socket);
  void set_events(curl_socket_t socket, std::uint32_t events);
  static int on_socket_opened(void* self, curl_socket_t socket, curlsocktype);
  static int close_socket(void* self, curl_socket_t socket);
  static int on_socket_interest(CURL*, curl_socket_t socket, int what, void* self, void*);
  static int set_timer(CURLM*, long delay_ms, void* self);
  void finish_transfers();
  void process_expired_deadlines();

  int epoll_;
  int wake_;
  CURLM* multi_;
  /// Indexed by socket descriptor.
  std::vector<Watch> watches_;
  absl::btree_set<std::pair<Millis, curl_socket_t>> deadlines_;
  std::optional<std::chrono::steady_clock::time_point> timer_;
  bool has_deferred_sockets_ = false;
};

}  // namespace waybill::delivery
