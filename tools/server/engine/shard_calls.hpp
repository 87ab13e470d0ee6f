// Runs a named handler on a node that keeps a shard: on this one if it can, and otherwise on another.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/node/node.hpp"
#include "projections/runtime/views.hpp"
#include "schemas/shard_call_generated.h"
#include "tools/server/engine/shard_pins.hpp"

namespace waybill {

namespace cluster {
class Cluster;
}

using ShardResponse = schema::ShardResponseT;

/// A call as its handler sees it. The handler responds once. Thread-safe.
class IncomingShardCall {
 public:
  IncomingShardCall(ShardId shard, std::string argument, std::function<void(ShardResponse)> on_response)
      : shard_(shard), argument_(std::move(argument)), on_response_(std::move(on_response)) {}

  ShardId shard() const { return shard_; }
  const std::string& argument() const { return argument_; }
  /// Whether the caller no longer needs the work to continue.
  bool is_cancelled() const { return is_cancelled_; }
  void cancel() { is_cancelled_ = true; }
  /// The call has a pin of its shard until it is destroyed. The handler of a `Kind::poll` clears it before it
  /// returns. Not thread-safe.
  void set_pin(ShardPin pin) { pin_ = std::move(pin); }

  /// Only the first response counts.
  void respond(ShardResponse response) {
    if (!has_responded_.exchange(true)) std::exchange(on_response_, nullptr)(std::move(response));
  }
  void respond_with_body(std::string body);
  void respond_with_error(const RequestError& error);

 private:
  const ShardId shard_;
  const std::string argument_;
  std::function<void(ShardResponse)> on_response_;
  ShardPin pin_;
  std::atomic<bool> is_cancelled_ = false, has_responded_ = false;
};
using IncomingShardCallPtr = std::shared_ptr<IncomingShardCall>;

struct OutgoingShardCall {
  enum class Kind {
    /// Has no effect, so another node repeats it after any failure.
    read,
    /// A read that may wait a long time for something to happen.
    poll,
    /// Never runs twice, and may take any time.
    write
  };

  ShardId shard = 0;
  std::string_view name;
  std::string argument;
  Kind kind = Kind::read;
};

/// Thread-safe once every handler has been added. Nodes trust each other, so the caller does the
/// authorization.
class ShardCalls {
 public:
  /// Called on any loop. It must not block, and may throw a RequestError.
  using Handler = std::function<void(const IncomingShardCallPtr&)>;
  /// Runs on a reader thread, and returns the response's body.
  using Query = std::function<std::string(ViewReader&, const IncomingShardCall&)>;
  /// Thread-safe. A response still follows.
  using Canceller = std::function<void()>;

  /// `cluster` is null on the embedded journal.
  ShardCalls(Node& node, Views& views, const ShardPins& pins, cluster::Cluster* cluster, const Clock& clock)
      : node_(node), views_(views), pins_(pins), cluster_(cluster), clock_(clock) {}

  void add_handler(std::string_view name, Handler handler);
  void add_query(std::string_view name, Query query);

  /// Returns null unless this node has the shard and accepts new requests for it. Work that reads the shard's
  /// views runs here only while it holds a pin, so that a move cannot fail it between two steps.
  ShardPin pin_shard(ShardId shard) const;

  /// Calls `on_response` later, on the caller's loop. If no node can answer, the problem names the shard.
  Canceller send_call(OutgoingShardCall call, std::function<void(ShardResponse)> on_response);
  /// If the shard cannot be pinned, responds so that the caller tries another node, and does not run the
  /// handler.
  void handle_call(std::string_view name, const IncomingShardCallPtr& call) const;

 private:
  class PendingCall;

  Node& node_;
  Views& views_;
  const ShardPins& pins_;
  cluster::Cluster* const cluster_;
  const Clock& clock_;
  std::map<std::string, Handler, std::less<>> handlers_;
};

}  // namespace waybill
