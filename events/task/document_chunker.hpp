// Turns a stream of bytes into the content of a submission.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/commit/ids.hpp"
#include "events/support/hash.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// Throws a RequestError if `size` exceeds the limit of a streamed document.
void check_document_size(std::uint64_t size);

/// Does no I/O. After each `append`, and after `close`, store every chunk that `pop_chunk` returns, one at a
/// time. A document that fits one frame has no chunk.
class DocumentChunker {
 public:
  /// Throws as `check_document_size` does.
  void append(std::string_view bytes);
  void close() { is_closed_ = true; }

  std::optional<schema::StoreChunkT> pop_chunk();
  /// `position` is from the reply to the last chunk.
  void add_position(Position position) { positions_.push_back(position); }

  std::uint64_t size() const { return size_; }
  /// Moves the content or the chunks into `submission`, and sets the size and hash of its document.
  void finish(schema::SubmissionT& submission);

 private:
  /// All but the last are `chunk_bytes` long.
  std::deque<std::string> unstored_chunks_;
  std::vector<Position> positions_;
  Sha256Stream hash_;
  std::uint64_t size_ = 0;
  bool is_closed_ = false;
};

}  // namespace waybill
