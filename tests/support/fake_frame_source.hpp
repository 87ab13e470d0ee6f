// A FrameSource in memory.
#pragma once

#include <deque>
#include <string>
#include <tuple>

#include "events/commit/frame_source.hpp"
#include "events/support/buffers.hpp"
#include "schemas/event_generated.h"

namespace waybill::test {

class FakeFrameSource final : public FrameSource {
 public:
  /// Stores `content` as a shard does: in one frame, or in chunks if it exceeds `chunk_bytes`.
  Position add_payload(std::string_view content) {
    if (content.size() <= chunk_bytes) return add_frame(FrameKind::payload, content);
    schema::ChunkListT list;
    list.size = content.size();
    for (std::size_t offset = 0; offset < content.size(); offset += chunk_bytes) {
      list.chunks.push_back(add_frame(FrameKind::payload, content.substr(offset, chunk_bytes)));
    }
    return add_frame(FrameKind::chunk_list, pack(list));
  }

  Position add_frame(FrameKind kind, std::string_view body, Position previous = 0) {
    frames_.emplace_back(kind, previous, body);
    return frames_.size();
  }

  Frame read_frame(ShardId, Position position) override {
    const auto& [kind, previous, body] = frames_.at(position - 1);
    return {kind, position, previous, body};
  }

 private:
  std::deque<std::tuple<FrameKind, Position, std::string>> frames_;
};

}  // namespace waybill::test
