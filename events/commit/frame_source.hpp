// Reads single frames, and the payloads that they make up.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "events/commit/commit.hpp"

namespace waybill {

/// One thread uses it at a time.
class FrameSource {
 public:
  virtual ~FrameSource() = default;
  /// The body is valid until the next call. Throws RedactedFrameError if the frame was removed, and
  /// CorruptionError if it is missing or corrupt.
  virtual Frame read_frame(ShardId shard, Position position) = 0;
  /// The same for a caller that needs no body, and no check of the checksum.
  virtual Frame read_frame_header(ShardId shard, Position position) { return read_frame(shard, position); }
  /// Makes later reads see the erasures and removals that have been applied so far.
  virtual void clear_cache() {}
  /// Ends the read transaction. Until then the source may hold the store's read lock, which blocks the reuse
  /// of its write-ahead log, and may see newer commits only when it reads a frame in one.
  virtual void end_read_transaction() {}
};

/// Opens a separate source for each thread.
using FrameSourceFactory = std::function<std::unique_ptr<FrameSource>()>;

/// An input, an output or a document, however it was stored.
struct Payload {
  std::size_t size = 0;
  /// The frames whose bodies, in this order, are its bytes. All but the last are `chunk_bytes` long.
  std::vector<Position> chunks;
};

/// Position 0 and an erased payload are empty, here and in `read_payload`.
Payload locate_payload(FrameSource& frames, ShardId shard, Position position);
/// Throws RedactedFrameError if the payload has been erased since `locate_payload`.
std::string_view read_chunk(FrameSource& frames, ShardId shard, Position position);
std::string read_payload(FrameSource& frames, ShardId shard, Position position);

}  // namespace waybill
