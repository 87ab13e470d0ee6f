// Reads an attempt's document in chunks, so that a large document is never entirely in memory.
#pragma once

#include <string>
#include <string_view>

#include "events/commit/frame_source.hpp"
#include "schemas/request_generated.h"

namespace waybill::delivery {

/// Opens the journal on first use. Not thread-safe.
class LazyFrameSource {
 public:
  explicit LazyFrameSource(const FrameSourceFactory& factory) : factory_(factory) {}
  FrameSource& get() { return *(source_ ? source_ : source_ = factory_()); }

 private:
  const FrameSourceFactory& factory_;
  std::unique_ptr<FrameSource> source_;
};

/// The body of a request.
class BodySource {
 public:
  virtual ~BodySource() = default;
  /// Empty at the end. Valid until the next call.
  virtual std::string_view read_body_chunk() = 0;
};

/// `attempt` must outlive the reader. Throws if a chunk cannot be read, or, before any of the last chunk is
/// returned, if the document's hash does not match.
class ContentReader final : public BodySource {
 public:
  ContentReader(const schema::AttemptT& attempt, LazyFrameSource& frames);

  std::size_t size() const { return payload_.size; }

  /// Empty at the end. Valid until the next call.
  std::string_view read_chunk(std::size_t bytes_max = chunk_bytes);
  std::string_view read_body_chunk() override { return read_chunk(); }
  bool is_at_end() const { return unread_.empty() && chunks_read_ == payload_.chunks.size(); }
  void rewind();

 private:
  void verify_chunk();

  const schema::AttemptT& attempt_;
  LazyFrameSource& frames_;
  Payload payload_;
  std::size_t chunks_read_ = 0;
  std::string chunk_;
  /// Of the chunks read so far, if the document has a hash to compare with.
  std::optional<Sha256Stream> hash_;
  std::string_view unread_;
};

}  // namespace waybill::delivery
