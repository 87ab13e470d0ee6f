#include "tools/server/api/documents/document_download.hpp"

#include "events/task/detail.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

/// Reads the next chunk only after the previous one was written to the socket.
struct DocumentDownload : std::enable_shared_from_this<DocumentDownload> {
  void send_query(std::string_view query, std::string argument,
                  void (DocumentDownload::*on_body)(std::string&)) {
    call->query_shard(call->get_placement()->home_shard, query, std::move(argument),
                      std::bind_front(on_body, shared_from_this()));
  }

  void begin(std::string& body) {
    layout = unpack<schema::DocumentLayout>(body);
    // The content is untrusted, so a browser must not run it as a page of this origin.
    call->exchange().begin_stream(
        {.content_type = layout.content_type.empty() ? "application/octet-stream" : layout.content_type,
         .headers = {{"Content-Disposition", "attachment"}, {"Content-Security-Policy", "sandbox"}}},
        layout.size);
    read_next_chunk();
  }

  void read_next_chunk() {
    if (chunks_read == layout.chunks.size()) return call->exchange().end_stream();
    send_query(document_content_query, pack(schema::ReadDocumentT{.position = layout.chunks[chunks_read++]}),
               &DocumentDownload::send_chunk);
  }

  void send_chunk(std::string& chunk) {
    if (!call->is_still_authorized()) return call->exchange().abort();
    call->exchange().write_chunk(std::move(chunk),
                                 std::bind_front(&DocumentDownload::read_next_chunk, shared_from_this()));
  }

  CallPtr call;
  schema::DocumentLayoutT layout;
  std::size_t chunks_read = 0;
};

}  // namespace

std::string pack_document_layout(FrameSource& frames, const TaskState& task) {
  const Task holder = read_task(frames, task);
  Payload payload = locate_payload(frames, get_task_shard(task.id), holder.creation().content_at());
  return pack(
      schema::DocumentLayoutT{.content_type = std::string(to_view(holder.spec().document()->content_type())),
                              .size = payload.size,
                              .chunks = std::move(payload.chunks)});
}

void send_document(const CallPtr& call, std::string_view layout_query, std::string argument) {
  const auto download = std::make_shared<DocumentDownload>();
  download->call = call;
  download->send_query(layout_query, std::move(argument), &DocumentDownload::begin);
}

}  // namespace waybill::api
