// Writes tasks from the views as JSON.
#pragma once

#include <span>

#include "events/support/json/writer.hpp"
#include "events/support/limits.hpp"
#include "projections/runtime/view_reader.hpp"
#include "schemas/request_generated.h"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {

/// A list omits larger inputs and outputs.
inline constexpr std::size_t listed_value_bytes_max = 4 * limits::kib;

/// Writes one object, with its complete input and output, and the wait reason that the views alone show.
void write_stored_task(JsonWriter& out, ViewReader& views, const TaskState& task);

class Call;

// These three may respond later, because they ask the shard's owner why the ready tasks wait.
void respond_with_stored_task(const Call& call, ViewReader& views, const TaskState& task);
/// Responds with an object that has the array `tasks`. Calls `write_other_members` before it returns.
void respond_with_stored_tasks(const Call& call, ViewReader& views, std::span<const TaskState> tasks,
                               const std::function<void(JsonWriter&)>& write_other_members,
                               std::size_t value_bytes_max = listed_value_bytes_max);
/// Responds with one shard's part of a list.
void respond_with_task_page(const Call& call, ViewReader& views, const Page<TaskState>& page);

/// `respond_with_task` needs it.
void add_document_task_query(ShardCalls& calls);
/// Responds to a write with the task in `reply`, in the same form as a GET.
void respond_with_task(Call& call, schema::ReplyT& reply);

}  // namespace waybill::api
