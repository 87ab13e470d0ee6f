// Stores a streamed document in the home shard of a call's domain, with one chunk in flight.
#pragma once

#include <functional>
#include <memory>

#include "events/task/document_chunker.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

// Each callback runs inside `Call::run_guarded`. An error becomes the call's response instead.

/// Stores every chunk that `content` has ready.
void store_chunks(const CallPtr& call, const std::shared_ptr<DocumentChunker>& content,
                  std::function<void()> on_stored);

/// For a route with `streams_body` whose `{name}` is a partner. Rejects an unknown partner before it reads
/// the body. `on_stored` gets the closed content.
void store_partner_document(const CallPtr& call, std::function<void(DocumentChunker&)> on_stored);

}  // namespace waybill::api
