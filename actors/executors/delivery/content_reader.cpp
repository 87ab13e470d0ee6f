#include "actors/executors/delivery/content_reader.hpp"

#include "events/task/document_check.hpp"

namespace waybill::delivery {

ContentReader::ContentReader(const schema::AttemptT& attempt, LazyFrameSource& frames)
    : attempt_(attempt), frames_(frames), unread_(attempt.content) {
  payload_.size = attempt.content.size();
  if (!attempt.content.empty() || !attempt.content_at) return;
  payload_ = locate_payload(frames_.get(), get_task_shard(attempt.task), attempt.content_at);
  frames_.get().end_read_transaction();
}

std::string_view ContentReader::read_chunk(std::size_t bytes_max) try {
  if (unread_.empty() && chunks_read_ < payload_.chunks.size()) {
    chunk_ =
        waybill::read_chunk(frames_.get(), get_task_shard(attempt_.task), payload_.chunks[chunks_read_++]);
    // A slow partner must not hold the journal's read transaction open.
    frames_.get().end_read_transaction();
    verify_chunk();
    unread_ = chunk_;
  }
  const std::string_view bytes = unread_.substr(0, bytes_max);
  unread_.remove_prefix(bytes.size());
  return bytes;
} catch (const std::exception& error) {
  throw std::runtime_error(std::string("the document could not be read: ") + error.what());
}

void ContentReader::verify_chunk() {
  const std::string& expected = attempt_.document->sha256;
  if (expected.empty()) return;
  if (chunks_read_ == 1) hash_.emplace();
  hash_->add(chunk_);
  if (chunks_read_ < payload_.chunks.size()) return;
  if (const std::string error = check_document_hash(expected, hash_->finish()); !error.empty())
    throw std::runtime_error(error);
}

void ContentReader::rewind() {
  chunks_read_ = 0;
  unread_ = attempt_.content;
}

}  // namespace waybill::delivery
