// Which actor accepts which message. The messages are values, and never leave the process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/typed_actor.hpp>

#include "actors/node_context.hpp"
#include "events/task/commands.hpp"
#include "events/task/rejection.hpp"
#include "events/task/task.hpp"

namespace waybill {
namespace message {

/// An actor is reused, so its first message for a task carries that task.
using AssignedTask = std::optional<Task>;

struct Decide {
  AssignedTask task;
  Command command;
  CommandContext context;
  /// Where the event will be stored, if there is one.
  Position position = 0;
};

struct Decision {
  Rejection rejection = Rejection::none;
  /// The event's buffer. Empty if the command was rejected or changed nothing.
  std::string event;
  /// With the event applied.
  TaskState state;
};

struct LogChunkStored {
  AssignedTask task;
  Position position = 0;
};

struct CommitStored {
  CommitPtr commit;
};

/// No other node had acknowledged a commit to the shard when it made this ownership check.
struct OwnershipConfirmed {
  std::uint64_t check_id = 0;
};

/// Do the work that is due, and commit.
struct ProcessPendingWork {};

struct SetMembers {
  std::vector<Member> members;
};

/// A service's settings or hold have changed. Empty names select every service.
struct UpdateService {
  std::string domain, name;
};

/// Start no more attempts on this node.
struct Drain {};

/// Answer the waiting claims, because the shard is about to move.
struct EndClaims {};

/// The node no longer owns the shard.
struct Stop {
  std::string reason;
};

}  // namespace message

using TaskActor = caf::typed_actor<caf::replies_to<message::Decide>::with<message::Decision>,
                                   caf::replies_to<message::LogChunkStored>::with<message::Decision>>;

using ShardActor = caf::typed_actor<
    // Replies once everything that the request wrote or read is durable.
    caf::replies_to<Request>::with<Reply>, caf::reacts_to<message::CommitStored>,
    caf::reacts_to<message::OwnershipConfirmed>, caf::reacts_to<message::ProcessPendingWork>,
    caf::reacts_to<message::SetMembers>, caf::reacts_to<message::Drain>, caf::reacts_to<message::EndClaims>,
    caf::reacts_to<message::UpdateService>, caf::reacts_to<message::Stop>>;

}  // namespace waybill

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::Request)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::Reply)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::Decide)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::Decision)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::LogChunkStored)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::CommitStored)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::OwnershipConfirmed)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::ProcessPendingWork)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::SetMembers)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::UpdateService)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::Drain)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::EndClaims)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(waybill::message::Stop)
