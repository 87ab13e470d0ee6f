// One shard for one term of ownership: loads its state, routes requests to its components, and runs what is
// due.
#pragma once

#include <memory>
#include <optional>

#include "actors/shard/state/shard_context.hpp"

namespace waybill {

/// If a call throws, the shard's memory is no longer valid: call `stop`, and load the shard again.
class Shard {
 public:
  /// The state store must have applied `context.head`. It sends and schedules nothing, so it can run on any
  /// thread.
  Shard(const ShardContext& context, const std::vector<Member>& members);
  ~Shard();

  /// Moves from `reply`, unless it throws.
  void handle_request(Request& request, ReplyHandler& reply);
  void handle_stored(const Commit& commit);
  void confirm_ownership(std::uint64_t check_id);
  void set_members(const std::vector<Member>& members);
  /// Reads the service's settings and hold again. Empty names select every service.
  void update_service(const std::string& domain, const std::string& name);
  /// Starts no more attempts on this node.
  void drain();
  /// Answers each waiting claim with no attempts.
  void end_claims();
  /// Fails every pending request.
  void stop(const std::string& reason);

  /// Follows any sequence of the calls above. If it is time for a commit, does one slice of the work that is
  /// due and sends the commit. Returns the delay after which to call it again if nothing else happens.
  std::optional<Millis> process_pending_work();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
