#include "tools/server/api/documents/body_upload.hpp"

#include <fmt/format.h>

#include "tools/server/api/portal/portal_route.hpp"

namespace waybill::api {
namespace {

void store_remaining_body(const CallPtr& call, const std::shared_ptr<DocumentChunker>& content,
                          const std::function<void(DocumentChunker&)>& on_stored) {
  call->exchange().read_chunk(
      chunk_bytes, [call, content, on_stored](const std::string& bytes, bool is_last) {
        call->run_guarded([&] {
          content->append(bytes);
          if (is_last) content->close();
          store_chunks(call, content, [call, content, on_stored, is_last] {
            is_last ? on_stored(*content) : store_remaining_body(call, content, on_stored);
          });
        });
      });
}

}  // namespace

void store_chunks(const CallPtr& call, const std::shared_ptr<DocumentChunker>& content,
                  std::function<void()> on_stored) {
  std::optional<schema::StoreChunkT> chunk = content->pop_chunk();
  if (!chunk) return call->run_guarded(on_stored);
  call->send_request(std::move(*chunk), [call, content, on_stored = std::move(on_stored)](Reply& reply) {
    content->add_position(reply.position);
    store_chunks(call, content, on_stored);
  });
}

void store_partner_document(const CallPtr& call, std::function<void(DocumentChunker&)> on_stored) {
  check_document_size(call->exchange().content_length().value_or(0));
  // Asks the shard, because a read of the views would make them write a transaction for each document.
  call->send_request(schema::FindPartnerT{.name = call->name()},
                     [call, on_stored = std::move(on_stored)](Reply& reply) {
                       if (const auto& grant = call->caller().partner_grant)
                         check_granted_partner(*grant, reply.entity.get());
                       if (!reply.entity)
                         throw make_not_found(fmt::format("there is no partner \"{}\"", call->name()));
                       store_remaining_body(call, std::make_shared<DocumentChunker>(), on_stored);
                     });
}

}  // namespace waybill::api
