// Tracks the payloads that no event refers to yet, and removes those that none ever will. An erasure finds
// payloads through their tasks, so it would miss these.
#pragma once

#include <map>

#include "actors/shard/state/commit_log.hpp"

namespace waybill {

class Uploads {
 public:
  Uploads(const ShardContext& context, const ShardTime& time, CommitLog& log)
      : context_(context), time_(time), log_(log) {}

  /// Takes over the unreferenced payloads of earlier owners.
  void load(StateStore& state_store);

  Reply store_chunk(const schema::StoreChunkT& chunk);
  /// Rejects a streamed document whose chunks have been removed.
  void check_chunks(const std::vector<Position>& chunks) const;
  /// A task now refers to the chunks.
  void keep_chunks(const std::vector<Position>& chunks);
  /// The journal already has the same bytes.
  void discard_chunks(const std::vector<Position>& chunks);

  /// Before an erasure: expires the payloads of earlier owners, unless their upload has continued.
  void expire_inherited();
  void remove_expired();
  /// On the steady clock.
  std::optional<Millis> get_next_expiry() const;

 private:
  struct Upload {
    std::vector<Position> frames;
    Millis expires_at = 0;
    bool has_new_chunk = false;
  };

  /// Returns the key in `uploads_` for the upload that begins with this chunk.
  Position get_key(Position first_chunk) const;
  void remove_frames(const std::vector<Position>& frames, bool is_duplicate);

  const ShardContext& context_;
  const ShardTime& time_;
  CommitLog& log_;
  /// By first chunk. The payloads of earlier owners are all under 0.
  std::map<Position, Upload> uploads_;
};

}  // namespace waybill
