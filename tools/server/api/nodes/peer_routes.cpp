// The internal routes that the other nodes of a cluster call.
#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "tools/server/api/nodes/shard_progress.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

using cluster::Ticket;
using cluster::Tickets;

/// A serialized request can be larger than the JSON that it was parsed from.
constexpr std::size_t peer_body_bytes_max = 2 * limits::body_bytes_max;

/// An authenticated call from another node.
struct PeerCall {
  void respond(std::string_view body) const {
    call->exchange().respond(
        {200, tickets.seal(ticket, Tickets::Part::response, body), "application/octet-stream"});
  }

  CallPtr call;
  Ticket ticket;
  const Tickets& tickets;
};

using PeerHandler = void (*)(const ShardAccess&, const PeerCall&, const std::string& body);

RequestError make_unknown_peer_error() {
  return {ErrorKind::unauthenticated, "unauthorized",
          "invalid Waybill-Ticket or body: only the nodes of this cluster may call this route"};
}

void authenticate_peer(Tickets& tickets, PeerHandler handle, const CallPtr& call) {
  const ShardAccess& shards = call->shards();
  const auto ticket = tickets.decode(call->exchange().get_header(cluster::ticket_header));
  if (!ticket) throw make_unknown_peer_error();
  if (ticket->to != shards.node.settings().incarnation) {
    throw RequestError(ErrorKind::misdirected, "misdirected",
                       "the ticket is for another node, or for an earlier incarnation of this node");
  }
  if (!tickets.mark_used(*ticket))
    throw RequestError(ErrorKind::conflict, "repeated_call", "the ticket has already been used");
  // The receiving nodes have limited each domain.
  call->exchange().set_account(fmt::format("/{}/{}", ticket->from, ticket->serial));
  call->exchange().read_body(peer_body_bytes_max,
                             [call, ticket = *ticket, handle, &tickets](const std::string& sealed) {
                               call->run_guarded([&] {
                                 const auto body = tickets.open(ticket, Tickets::Part::request, sealed);
                                 if (!body) throw make_unknown_peer_error();
                                 handle(call->shards(), {call, ticket, tickets}, *body);
                               });
                             });
}

void handle_forwarded_request(const ShardAccess& shards, const PeerCall& peer, const std::string& body) {
  const auto shard = static_cast<ShardId>(peer.ticket.shard);
  Node& node = shards.node;
  Request request = unpack<schema::Request>(body);
  // Otherwise the waiting claim of a dead node would start an attempt, and hold it until its lease expires.
  if (const schema::ClaimT* claim = request.body.AsClaim(); claim && claim->waiter) {
    peer.call->exchange().set_disconnect_handler(
        [&node, shard, domain = request.domain, waiter = claim->waiter] {
          node.send_local_request(shard, make_request(domain, {}, schema::CancelClaimT{.waiter = waiter}),
                                  [](const Reply&) {});
        });
  }
  node.send_local_request(shard, std::move(request), [peer](const Reply& reply) {
    peer.call->run_guarded([&] { peer.respond(pack(reply)); });
  });
}

void handle_shard_call(const ShardAccess& shards, const PeerCall& peer, const std::string& body) {
  auto request = unpack<schema::ShardCall>(body);
  const auto call = std::make_shared<IncomingShardCall>(
      peer.ticket.shard, std::move(request.argument),
      [peer](const ShardResponse& response) { peer.respond(pack(response)); });
  peer.call->exchange().set_disconnect_handler([weak = std::weak_ptr(call)] {
    if (const auto running = weak.lock()) running->cancel();
  });
  shards.calls.handle_call(request.name, call);
}

void respond_with_progress(const ShardAccess& shards, const PeerCall& peer, const std::string&) {
  peer.respond(format_progress(shards));
}

void respond_after_account_sync(const ShardAccess&, const PeerCall& peer, const std::string&) {
  peer.call->sync_accounts([peer] { peer.respond(""); });
}

Route make_peer_route(Tickets& tickets, std::string_view path, PeerHandler handle) {
  return {.method = "POST",
          .path = std::string(path),
          .right = Right::none,
          .scope = Scope::none,
          .handle = std::bind_front(authenticate_peer, std::ref(tickets), handle),
          .streams_body = true};
}

}  // namespace

void add_peer_routes(Routes& routes, Tickets& tickets) {
  routes.push_back(make_peer_route(tickets, cluster::request_path, handle_forwarded_request));
  routes.push_back(make_peer_route(tickets, cluster::shard_call_path, handle_shard_call));
  routes.push_back(make_peer_route(tickets, cluster::progress_path, respond_with_progress));
  routes.push_back(make_peer_route(tickets, cluster::account_sync_path, respond_after_account_sync));
}

}  // namespace waybill::api
