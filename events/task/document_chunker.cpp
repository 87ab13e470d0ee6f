#include "events/task/document_chunker.hpp"

#include <fmt/format.h>

#include "events/commit/frame_source.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"

namespace waybill {

void check_document_size(std::uint64_t size) {
  if (size <= limits::document_bytes_max) return;
  throw make_too_large(
      fmt::format("the document is over {} MiB; split it", limits::document_bytes_max / limits::mib));
}

void DocumentChunker::append(std::string_view bytes) {
  check_document_size(size_ += bytes.size());
  hash_.add(bytes);
  while (!bytes.empty()) {
    if (unstored_chunks_.empty() || unstored_chunks_.back().size() == chunk_bytes)
      unstored_chunks_.emplace_back();
    const std::string_view part = bytes.substr(0, chunk_bytes - unstored_chunks_.back().size());
    unstored_chunks_.back() += part;
    bytes.remove_prefix(part.size());
  }
}

std::optional<schema::StoreChunkT> DocumentChunker::pop_chunk() {
  if (unstored_chunks_.empty() || size_ <= chunk_bytes) return std::nullopt;
  if (unstored_chunks_.front().size() < chunk_bytes && !is_closed_) return std::nullopt;
  schema::StoreChunkT chunk{.bytes = std::move(unstored_chunks_.front()),
                            .first = positions_.empty() ? 0 : positions_.front()};
  unstored_chunks_.pop_front();
  return chunk;
}

void DocumentChunker::finish(schema::SubmissionT& submission) {
  submission.spec->document->size = size_;
  submission.spec->document->sha256 = to_hex(hash_.finish());
  submission.has_content = positions_.empty();
  submission.chunks = std::move(positions_);
  if (!unstored_chunks_.empty()) submission.content = std::move(unstored_chunks_.front());
}

}  // namespace waybill
