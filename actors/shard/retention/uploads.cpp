#include "actors/shard/retention/uploads.hpp"

#include <ranges>

#include <spdlog/spdlog.h>

#include "actors/shard/retention/redaction_writer.hpp"
#include "events/support/limits.hpp"
#include "events/task/task_frames.hpp"

namespace waybill {
namespace {

RequestError make_expired_upload_error() {
  return {ErrorKind::unavailable, "upload_outlived",
          fmt::format(
              "this upload was idle for {} s, or the server restarted; no task was stored, so send it again",
              limits::upload_idle_ms_max / 1'000)};
}

}  // namespace

void Uploads::load(StateStore& state_store) {
  std::vector<Position> frames = state_store.list_unreferenced_payloads();
  if (frames.empty()) return;
  // In a cluster, another node may still be sending chunks.
  const Millis timeout = context_.node.journal.is_exclusive() ? 0 : limits::upload_idle_ms_max;
  uploads_[0] = {std::move(frames), time_.steady + timeout};
}

Position Uploads::get_key(Position first_chunk) const {
  return get_commit_number(first_chunk) <= context_.head.number ? 0 : first_chunk;
}

Reply Uploads::store_chunk(const schema::StoreChunkT& chunk) {
  if (chunk.first && !uploads_.contains(get_key(chunk.first))) throw make_expired_upload_error();
  Reply reply;
  reply.position = log_.append_payload(chunk.bytes);
  Upload& upload = uploads_[get_key(chunk.first ? chunk.first : reply.position)];
  upload.frames.push_back(reply.position);
  upload.has_new_chunk = true;
  upload.expires_at = time_.steady + limits::upload_idle_ms_max;
  return reply;
}

void Uploads::check_chunks(const std::vector<Position>& chunks) const {
  if (chunks.empty()) return;
  const auto upload = uploads_.find(get_key(chunks.front()));
  if (upload == uploads_.end() || !std::ranges::includes(upload->second.frames, chunks))
    throw make_expired_upload_error();
}

void Uploads::keep_chunks(const std::vector<Position>& chunks) {
  const auto upload = uploads_.find(get_key(chunks.front()));
  std::erase_if(upload->second.frames,
                [&](Position frame) { return std::ranges::binary_search(chunks, frame); });
  if (upload->second.frames.empty()) uploads_.erase(upload);
}

void Uploads::discard_chunks(const std::vector<Position>& chunks) {
  const auto upload = chunks.empty() ? uploads_.end() : uploads_.find(get_key(chunks.front()));
  // A request that another node has repeated names chunks that its task already has.
  if (upload == uploads_.end() || !std::ranges::includes(upload->second.frames, chunks)) return;
  keep_chunks(chunks);
  remove_frames(chunks, /*is_duplicate=*/true);
}

void Uploads::expire_inherited() {
  const auto inherited = uploads_.find(0);
  if (inherited != uploads_.end() && !inherited->second.has_new_chunk)
    inherited->second.expires_at = time_.steady;
}

void Uploads::remove_expired() {
  std::erase_if(uploads_, [&](const auto& entry) {
    const bool is_expired = entry.second.expires_at <= time_.steady;
    if (is_expired) remove_frames(entry.second.frames, /*is_duplicate=*/false);
    return is_expired;
  });
}

std::optional<Millis> Uploads::get_next_expiry() const {
  if (uploads_.empty()) return std::nullopt;
  return std::ranges::min(uploads_ | std::views::values | std::views::transform(&Upload::expires_at));
}

void Uploads::remove_frames(const std::vector<Position>& frames, bool is_duplicate) {
  schema::RedactionT redaction{.is_duplicate = is_duplicate};
  for (const Position payload : frames) {
    try {
      for_each_payload_frame(log_, context_.id, payload, [&](const Frame& frame, Position) {
        redaction.removed.push_back(frame.extent);
      });
    } catch (const CorruptionError& error) {
      spdlog::error("cannot remove an unreferenced payload: {}", error.what());
    }
  }
  append_redaction(log_, std::move(redaction), [] {});
}

}  // namespace waybill
