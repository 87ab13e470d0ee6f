// Streams a document from the home shard of the call's domain.
#pragma once

#include "events/task/task.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Its argument is a ReadDocument.
inline constexpr std::string_view document_content_query = "document_content";

/// For a task that has a document, and is not erased.
std::string pack_document_layout(FrameSource& frames, const TaskState& task);
/// `layout_query` is a query of ShardCalls that returns `pack_document_layout`, or throws.
void send_document(const CallPtr& call, std::string_view layout_query, std::string argument);

}  // namespace waybill::api
