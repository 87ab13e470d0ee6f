// The state that the connections of one loop share.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <thread>

#include "tools/server/http/exchange.hpp"
#include "tools/server/http/settings.hpp"
#include "tools/server/http/shared_usage.hpp"

namespace waybill::http {

class Connection;

/// Loop thread only, except for `post`, `is_on_loop_thread` and `connection_count`.
struct ConnectionPool {
  using Connections = std::list<std::shared_ptr<Connection>>;

  bool is_on_loop_thread() const { return std::this_thread::get_id() == loop_thread_id; }

  Settings settings;
  std::function<void(ExchangePtr)> handle;
  std::function<void(std::function<void()>)> post;
  /// Set before the first connection is made.
  std::thread::id loop_thread_id;
  /// False during startup, since those connections do not move to the engine's loop.
  bool allows_keep_alive = true;

  /// The connections with a request in progress, and the others, longest idle first.
  Connections busy, idle;
  /// Also counts the connections that have been accepted for this loop, and not yet opened.
  std::atomic<std::size_t> connection_count = 0;
  std::shared_ptr<SharedUsage> usage;
};

}  // namespace waybill::http
