#include "actors/executors/http/connection_pools.hpp"

#include <utility>

namespace waybill::delivery {
namespace {

std::unique_ptr<HttpConnection> pop_connection(std::vector<std::unique_ptr<HttpConnection>>& stack) {
  std::unique_ptr<HttpConnection> connection = std::move(stack.back());
  stack.pop_back();
  return connection;
}

}  // namespace

void ConnectionPool::acquire(ConnectionWaiter& waiter) {
  if (!handshakes_) return waiter.on_acquired(take_any());
  waiters_.push_back(waiter);
  serve_waiters();
  if (!waiters_.empty()) handshakes_->push(handshake_entry_);
}

void ConnectionPool::release(std::unique_ptr<HttpConnection> connection) {
  if (!connection->is_open()) return closed_.push_back(std::move(connection));
  idle_.push_back(std::move(connection));
  if (!waiters_.empty()) reuses_.push(reuse_entry_);
}

std::unique_ptr<HttpConnection> ConnectionPool::take_open() {
  while (!idle_.empty()) {
    std::unique_ptr<HttpConnection> connection = pop_connection(idle_);
    connection->close_unless_reusable();
    if (connection->is_open()) return connection;
    closed_.push_back(std::move(connection));
  }
  return nullptr;
}

std::unique_ptr<HttpConnection> ConnectionPool::take_any() {
  if (auto connection = take_open()) return connection;
  while (!closed_.empty()) {
    if (auto connection = pop_connection(closed_); !connection->is_session_expired()) return connection;
  }
  return nullptr;
}

void ConnectionPool::serve_waiters() {
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    ConnectionWaiter& waiter = *next++;
    if (waiter.needs_new_connection) continue;
    std::unique_ptr<HttpConnection> connection = take_open();
    if (!connection) return;
    waiter.unlink();
    waiter.on_acquired(std::move(connection));
  }
  if (waiters_.empty()) handshake_entry_.unlink();
}

bool ConnectionPool::start_handshake() {
  if (waiters_.empty()) return false;
  ConnectionWaiter& waiter = waiters_.front();
  waiter.unlink();
  waiter.on_acquired(take_any());
  return !waiters_.empty();
}

bool ConnectionPool::remove_closed(bool may_keep_session) {
  for (auto& connection : idle_) {
    if (!connection->is_open()) closed_.push_back(std::move(connection));
  }
  std::erase(idle_, nullptr);
  std::erase_if(closed_, [&](const auto& connection) {
    return !handshakes_ || !may_keep_session || connection->is_session_expired();
  });
  if (closed_.empty()) return false;
  closed_.erase(closed_.begin(), closed_.end() - 1);
  return true;
}

std::shared_ptr<ConnectionPool> ConnectionPools::get_pool(const Endpoint& endpoint) {
  const PartnerUrl& url = endpoint.url;
  auto& pool = pools_[{url.scheme, url.host, url.zone, url.port, endpoint.credentials.tls}];
  if (!pool) pool = std::make_shared<ConnectionPool>(url.scheme == "https" ? &handshakes_ : nullptr, reuses_);
  return pool;
}

void ConnectionPools::reuse_released() {
  while (!reuses_.empty()) reuses_.run_next();
}

void ConnectionPools::remove_unused() {
  std::erase_if(pools_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::size_t session_count = 0;
  for (auto& [server, pool] : pools_)
    session_count += pool->remove_closed(session_count < session_count_max_);
}

}  // namespace waybill::delivery
