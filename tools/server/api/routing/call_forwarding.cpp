#include "tools/server/api/routing/call_forwarding.hpp"

#include "events/support/assert.hpp"

namespace waybill::api {
namespace {

/// All that the router and the handlers of shards read.
constexpr std::string_view forwarded_headers[] = {"Authorization", "Cache-Control", "If-Match",
                                                  "If-None-Match", "traceparent",   "tracestate"};

std::unique_ptr<schema::NamedValueT> make_named_value(std::string_view name, std::string_view value) {
  return std::make_unique<schema::NamedValueT>(
      schema::NamedValueT{.name = std::string(name), .value = std::string(value)});
}

OutgoingShardCall make_route_call(const Call& call, ShardId shard) {
  const http::Exchange& exchange = call.exchange();
  schema::RouteCallT request;
  request.method = exchange.method();
  request.target = exchange.target();
  request.body = call.body();
  request.received_at = call.received_at();
  for (const std::string_view name : forwarded_headers)
    request.headers.push_back(make_named_value(name, exchange.get_header(name)));
  const bool is_read = request.method == "GET" || request.method == "HEAD";
  return {shard, route_call_name, pack(request),
          is_read ? OutgoingShardCall::Kind::read : OutgoingShardCall::Kind::write};
}

void relay_response(const Call& call, ShardResponse response) {
  if (response.problem) return call.respond_with_error(to_request_error(*response.problem));
  http::Response relayed{response.status, std::move(response.body), std::move(response.content_type)};
  for (const auto& header : response.headers) relayed.headers.emplace_back(header->name, header->value);
  call.exchange().respond(std::move(relayed));
}

class ForwardedExchange final : public http::Exchange {
 public:
  ForwardedExchange(IncomingShardCallPtr incoming, Loop& loop)
      : incoming_(std::move(incoming)),
        request_(unpack<schema::RouteCall>(incoming_->argument())),
        loop_(loop) {}

  std::string_view method() const override { return request_.method; }
  std::string_view target() const override { return request_.target; }
  std::optional<std::uint64_t> content_length() const override { return request_.body.size(); }
  bool is_connected() const override { return !incoming_->is_cancelled(); }
  int status() const override { return status_; }
  void run_on_loop(std::function<void()> work) override { loop_.dispatch(std::move(work)); }
  /// The receiving node has counted the body.
  void set_account(std::string) override {}

  std::string_view get_header(std::string_view name) const override {
    const auto found = std::ranges::find(request_.headers, name, &schema::NamedValueT::name);
    return found == request_.headers.end() ? std::string_view() : (*found)->value;
  }

  void read_body(std::size_t, std::function<void(std::string)> on_body) override {
    loop_.post(std::bind_front(std::move(on_body), request_.body));
  }

  void respond(http::Response response) override {
    ShardResponse result;
    result.status = status_ = response.status;
    result.body = std::move(response.body);
    result.content_type = std::move(response.content_type);
    for (const auto& [name, value] : response.headers)
      result.headers.push_back(make_named_value(name, value));
    incoming_->respond(std::move(result));
  }

  void read_chunk(std::size_t, std::function<void(std::string, bool)>) override { reject_streaming(); }
  void begin_stream(http::Response, std::optional<std::uint64_t>) override { reject_streaming(); }
  void write_chunk(std::string, std::function<void()>) override { reject_streaming(); }
  void end_stream() override { reject_streaming(); }
  void abort() override { reject_streaming(); }
  void set_disconnect_handler(std::function<void()>) override { reject_streaming(); }

 private:
  static void reject_streaming() {
    WAYBILL_ASSERT(false, "a route that selects a shard used its connection");
  }

  const IncomingShardCallPtr incoming_;
  const schema::RouteCallT request_;
  Loop& loop_;
  std::atomic<int> status_ = 0;
};

}  // namespace

void forward_to_shard(const CallPtr& call, ShardId shard) {
  call->shards().calls.send_call(make_route_call(*call, shard), [call](ShardResponse response) {
    relay_response(*call, std::move(response));
  });
}

void forward_to_shards(const CallPtr& call, ShardSet shards, const decltype(Route::merge)& merge) {
  struct Parts {
    std::vector<std::string> bodies;
    std::size_t pending_count;
  };
  if (shards.none()) return merge(*call, {});
  const auto parts = std::make_shared<Parts>(std::vector<std::string>(shards.count()), shards.count());
  std::size_t index = 0;
  for (const ShardId shard : list_shards(shards)) {
    // `call` owns its route, and so keeps `merge` alive.
    call->shards().calls.send_call(make_route_call(*call, shard),
                                   [call, parts, &merge, index = index++](ShardResponse response) {
                                     if (response.status != 200)
                                       return relay_response(*call, std::move(response));
                                     parts->bodies[index] = std::move(response.body);
                                     if (--parts->pending_count == 0)
                                       call->run_guarded([&] { merge(*call, parts->bodies); });
                                   });
  }
}

http::ExchangePtr make_forwarded_exchange(IncomingShardCallPtr incoming, Loop& loop) {
  return std::make_shared<ForwardedExchange>(std::move(incoming), loop);
}

}  // namespace waybill::api
