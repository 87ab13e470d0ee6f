#include "events/task/document_check.hpp"

#include <fmt/format.h>

namespace waybill {

std::string check_stored_document(FrameSource& frames, const Task& task) {
  const schema::Document* document = task.spec().document();
  if (!document) return {};
  const ShardId shard = get_task_shard(task.state.id);
  const Position position = task.creation().content_at();
  const Frame frame = frames.read_frame(shard, position);
  const bool is_chunked = frame.kind == FrameKind::chunk_list;
  const std::size_t size = is_chunked ? get_root<schema::ChunkList>(frame.body).size() : frame.body.size();
  if (size != document->size()) {
    return fmt::format("the stored document has {} bytes, expected {}; submit it again with its content",
                       size, document->size());
  }
  return is_chunked || !document->sha256()
             ? ""
             : check_document_hash(to_view(document->sha256()), sha256(frame.body));
}

std::string check_document_hash(std::string_view expected, const Sha256& actual) {
  const std::string hash = to_hex(actual);
  if (expected.empty() || hash == expected) return {};
  return fmt::format("the stored document has SHA-256 {}, expected {}; submit it again with its content",
                     hash, expected);
}

}  // namespace waybill
