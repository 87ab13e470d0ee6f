// The in-flight attempts to one HTTP partner, for one version of its settings.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "actors/executors/http/connection_pools.hpp"
#include "actors/executors/http/curl_multi.hpp"
#include "actors/executors/http/http_post.hpp"
#include "actors/executors/http/token_source.hpp"

namespace waybill::delivery {

/// The state shared by the partners on one thread.
struct HttpThreadState {
  HttpThreadState(const TransportContext& context, std::size_t idle_connection_count_max)
      : transport_context(context),
        frames(context.frames),
        idle_connections{.count_max = idle_connection_count_max},
        pools(handshakes, idle_connection_count_max) {}

  const TransportContext& transport_context;
  LazyFrameSource frames;
  CurlMulti multi;
  /// The pools and token sources that wait to start a TLS handshake.
  FairQueue handshakes;
  IdleConnections idle_connections;
  ConnectionPools pools;
  /// Collected during one loop iteration, and sent as a batch.
  std::vector<schema::ReportT> reports;
};

/// Used only on the thread that owns the HttpThreadState.
class HttpPartner {
 public:
  /// Throws if the settings cannot be used.
  HttpPartner(const Assignment& first, HttpThreadState& thread);

  void start(Assignment assignment);
  /// Does nothing if the attempt is not in flight here.
  void stop(TaskId task, std::uint64_t token, StopReason reason);

  /// A large document is signed one chunk per loop iteration, so that it does not block other transfers.
  bool has_pending_signatures() const { return !signing_.empty(); }
  void sign_next_chunk();

  /// Frees unused delivery objects. Returns whether these settings are obsolete and have no attempt in
  /// flight.
  bool release_idle_resources();

 private:
  struct Delivery {
    Delivery(const Endpoint& endpoint, const HttpRequestTemplate& request_template)
        : post(endpoint, request_template) {}

    Assignment assignment;
    Millis start_time = 0;
    HttpPost post;
    bool is_token_cached = false;
    /// What remains of the timeout for the request.
    Millis timeout_ms = 0;
    ConnectionWaiter waiter;
    /// Null until it is sent.
    std::unique_ptr<HttpConnection> connection;
    HttpConnection::ReplyCallback on_reply;
  };

  /// Runs `step`, and fails `delivery` if it throws.
  template <class Step>
  void run_step(Delivery& delivery, Step step);
  void sign(Delivery& delivery);
  void acquire_connection(Delivery& delivery, bool is_token_cached);
  void send(Delivery& delivery);
  void on_token_fetched(const std::string& failure);
  void handle_reply(Delivery& delivery, const HttpReply& reply, const std::string& failure);
  void finish(Delivery& delivery, schema::ReportT report);

  HttpThreadState& thread_;
  Endpoint endpoint_;
  const HttpRequestTemplate request_template_{endpoint_};
  std::shared_ptr<ConnectionPool> pool_ = thread_.pools.get_pool(endpoint_);
  std::optional<TokenSource> tokens_;
  absl::flat_hash_map<AttemptKey, std::unique_ptr<Delivery>> active_;
  std::deque<Delivery*> signing_;
  std::vector<Delivery*> awaiting_token_;
  std::vector<std::unique_ptr<Delivery>> free_deliveries_;
};

}  // namespace waybill::delivery
