// Pools the connections to each server, shared by the partners on that server that have equal TLS settings.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "actors/executors/http/fair_queue.hpp"
#include "actors/executors/http/http_connection.hpp"

namespace waybill::delivery {

/// `unlink` cancels the wait.
struct ConnectionWaiter : AutoUnlinkHook {
  bool needs_new_connection = false;
  /// The argument is null if the waiter must create the connection. Must not throw or call `acquire`.
  std::function<void(std::unique_ptr<HttpConnection>)> on_acquired;
};

class ConnectionPool {
 public:
  /// `handshakes` is null if the server does not use TLS. The queues must outlive the pool.
  ConnectionPool(FairQueue* handshakes, FairQueue& reuses) : handshakes_(handshakes), reuses_(reuses) {}

  /// Calls `waiter.on_acquired`, immediately unless that takes a TLS handshake. In that case the waiter gets
  /// a released connection or a new one, whichever is available first. It never depends on a slow reply.
  void acquire(ConnectionWaiter& waiter);
  /// Calls no waiter, so a connection's callback may call this.
  void release(std::unique_ptr<HttpConnection> connection);
  /// Frees the closed connections, except one with a TLS session if `may_keep_session`. Returns whether it
  /// kept one.
  bool remove_closed(bool may_keep_session);

  /// For the connections of this pool.
  ServerState& get_server_state() { return server_state_; }

 private:
  /// Both return null if there is none.
  std::unique_ptr<HttpConnection> take_open();
  std::unique_ptr<HttpConnection> take_any();
  void serve_waiters();
  bool start_handshake();

  FairQueue* handshakes_;
  FairQueue& reuses_;
  FairQueue::Entry handshake_entry_{[this] { return start_handshake(); }};
  FairQueue::Entry reuse_entry_{[this] {
    serve_waiters();
    return false;
  }};
  AutoUnlinkList<ConnectionWaiter> waiters_;
  ServerState server_state_;
  /// Stacks, with the most recently used at the back. A member of `idle_` may have been closed since.
  std::vector<std::unique_ptr<HttpConnection>> idle_, closed_;
};

/// Belongs to one thread.
class ConnectionPools {
 public:
  /// `handshakes` must outlive this object. At most `session_count_max` servers keep a TLS session while they
  /// have no connection.
  ConnectionPools(FairQueue& handshakes, std::size_t session_count_max)
      : handshakes_(handshakes), session_count_max_(session_count_max) {}

  /// A connection and its TLS session are bound to their client certificate and CA, so the TLS settings are
  /// part of the key.
  std::shared_ptr<ConnectionPool> get_pool(const Endpoint& endpoint);
  /// Passes the connections that were released since the last call to their waiters.
  void reuse_released();
  /// Frees closed connections, and pools that no partner uses.
  void remove_unused();

 private:
  using Server = std::tuple<std::string, std::string, std::string, int, Credential>;

  FairQueue& handshakes_;
  const std::size_t session_count_max_;
  FairQueue reuses_;
  std::map<Server, std::shared_ptr<ConnectionPool>> pools_;
};

}  // namespace waybill::delivery
