// Batches a shard's frames into commits, and defers every effect until the commit that records it is stored.
#pragma once

#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "actors/shard/state/shard_context.hpp"
#include "events/support/buffers.hpp"

namespace waybill {

/// The journal has a commit that this shard did not write, so the shard's memory is out of date.
struct FencedError : std::runtime_error {
  FencedError() : runtime_error("a later owner has committed to the shard") {}
};

/// Reads see the frames that are not stored yet, too.
class CommitLog final : public FrameSource {
 public:
  /// All that is written while a Step exists shares one commit, and must stay under 480 kB. Steps nest.
  class Step {
   public:
    explicit Step(CommitLog& log);
    Step(const Step&) = delete;
    ~Step() { --log_.open_steps_; }

   private:
    CommitLog& log_;
  };

  explicit CommitLog(const ShardContext& context);

  /// The frame's body is valid until the next write.
  Frame append_bytes(FrameKind kind, std::string_view body, Position previous = 0);
  template <class Object>
  Frame append(FrameKind kind, const Object& object, Position previous = 0) {
    return append_bytes(kind, pack(scratch_, object), previous);
  }
  /// Bytes of any size.
  Position append_payload(std::string_view bytes);

  /// Calls `write`, which appends at most `bytes_max`, just before the open commit is sealed. So state that
  /// changes often is written once for each commit, and still atomically with its cause. Call it within a
  /// Step.
  void defer_write(std::size_t bytes_max, std::function<void()> write);

  TaskId allocate_task_id(Timestamp now);
  /// Every frame so far is before this, and every later one at or after it.
  Position end() const { return make_position(builder_.number(), builder_.bytes().size()); }
  CommitNumber number() const { return builder_.number(); }
  /// The newest commit that this shard knows to be stored.
  CommitNumber last_stored() const { return builder_.number() - sealed_.size() - 1; }
  /// The newest commit that has a frame.
  CommitNumber last_written() const { return builder_.number() - builder_.empty(); }
  std::uint16_t read_enabled_format() const { return reader_->read_enabled_format(context_.id); }
  /// For a commit that is stored. Returns null if a format 1 cleanup has trimmed it.
  CommitPtr read_stored_commit(CommitNumber number) const {
    return number > reader_->read_base(context_.id).number ? reader_->read_commit(context_.id, number)
                                                           : nullptr;
  }
  /// The last commit that was stored before the shard was loaded.
  CommitNumber last_inherited() const { return context_.head.number; }
  std::size_t unstored_bytes() const { return sealed_bytes_ + builder_.bytes().size(); }

  void defer_reply(ReplyHandler handler, Reply reply);
  /// The same, but ahead of other replies: a worker's latency matters more than a submitter's.
  void defer_claim_reply(ReplyHandler handler, Reply reply);
  void defer_delivery(Assignment assignment) { effects_.deliveries.push_back(std::move(assignment)); }
  void defer_stop(const StopRequest& request) { effects_.stops.push_back(request); }

  /// Whether it is time to send a commit: none is in flight, or this one is too large to gain by waiting.
  bool may_send() const;
  /// Sends the open commit. Call it only if `may_send`.
  void flush();
  bool has_commit_in_flight() const { return in_flight_ > 0; }
  /// Ignores any commit but the oldest in flight.
  void handle_stored(const Commit& commit);
  /// Makes the effects that waited for this ownership check, or an earlier one, releasable.
  void confirm_ownership(std::uint64_t check_id);
  /// When `flush` stops waiting for the oldest ownership check, on the steady clock.
  std::optional<Millis> get_check_deadline() const;
  /// Runs the effects whose commits are stored.
  void release_effects();
  /// Completes every pending reply with `error`.
  void fail_pending_requests(const RequestError& error);

  Frame read_frame(ShardId shard, Position position) override;
  Frame read_frame_header(ShardId shard, Position position) override {
    return get_commit_number(position) <= last_stored() ? reader_->read_frame_header(shard, position)
                                                        : read_frame(shard, position);
  }
  void clear_cache() override { reader_->clear_cache(); }
  void end_read_transaction() override { reader_->end_read_transaction(); }

 private:
  struct Effects {
    std::vector<std::pair<ReplyHandler, Reply>> claim_replies, replies;
    std::vector<Assignment> deliveries;
    std::vector<StopRequest> stops;

    bool empty() const {
      return claim_replies.empty() && replies.empty() && deliveries.empty() && stops.empty();
    }
  };
  struct Sealed {
    CommitPtr commit;
    Effects effects;
  };

  /// Effects that wrote nothing.
  struct OwnershipCheck {
    std::uint64_t id;
    Millis deadline;
    Effects effects;
  };

  void run_deferred_writes();
  void seal();
  void flush_without_frames();

  const ShardContext& context_;
  std::unique_ptr<JournalReader> reader_;
  flatbuffers::FlatBufferBuilder scratch_;
  CommitBuilder builder_;
  TaskId last_task_;
  int open_steps_ = 0;
  std::vector<std::function<void()>> deferred_writes_;
  std::size_t deferred_bytes_max_ = 0;

  Effects effects_;
  /// Oldest first. All are older than the commits in `sealed_`.
  std::deque<OwnershipCheck> checks_;
  std::uint64_t last_check_id_ = 0;
  /// Those in flight come first.
  std::deque<Sealed> sealed_;
  std::size_t sealed_bytes_ = 0;
  std::size_t in_flight_ = 0;
  std::vector<Effects> releasable_;
};

}  // namespace waybill
