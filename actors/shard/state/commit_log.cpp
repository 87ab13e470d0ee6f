#include "actors/shard/state/commit_log.hpp"

namespace waybill {
namespace {

/// No step begins in a commit that is fuller than this, which leaves room for the largest step.
constexpr std::size_t commit_bytes_full = commit_bytes_max - 480'000;
constexpr std::size_t commits_in_flight_max = 8;
/// An ownership check needs the partitions of all shards. An empty commit, which needs only this shard's,
/// replaces one that takes longer than this.
constexpr Millis ownership_check_timeout_ms = 500;

}  // namespace

CommitLog::Step::Step(CommitLog& log) : log_(log) {
  if (log.open_steps_++ > 0 || log.builder_.bytes().size() + log.deferred_bytes_max_ <= commit_bytes_full)
    return;
  log.run_deferred_writes();
  if (!log.builder_.empty()) log.seal();
}

CommitLog::CommitLog(const ShardContext& context)
    : context_(context),
      reader_(context.node.journal.open_reader()),
      builder_(context.id, context.node.journal.shard_count(), context.settings.incarnation, context.head),
      last_task_(context.head.last_task) {}

Frame CommitLog::append_bytes(FrameKind kind, std::string_view body, Position previous) {
  const Step step(*this);
  const Position position = builder_.add(kind, body, previous);
  return parse_frame(builder_.bytes().substr(get_byte_offset(position)), position);
}

Position CommitLog::append_payload(std::string_view bytes) {
  if (bytes.size() <= chunk_bytes) return append_bytes(FrameKind::payload, bytes).position;
  schema::ChunkListT list{.size = bytes.size()};
  for (std::size_t offset = 0; offset < bytes.size(); offset += chunk_bytes) {
    list.chunks.push_back(append_bytes(FrameKind::payload, bytes.substr(offset, chunk_bytes)).position);
  }
  return append(FrameKind::chunk_list, list).position;
}

void CommitLog::defer_write(std::size_t bytes_max, std::function<void()> write) {
  deferred_writes_.push_back(std::move(write));
  deferred_bytes_max_ += bytes_max;
}

void CommitLog::run_deferred_writes() {
  // Their space is reserved, so none of them may seal the commit.
  ++open_steps_;
  for (const auto& write : std::exchange(deferred_writes_, {})) write();
  --open_steps_;
  deferred_bytes_max_ = 0;
}

TaskId CommitLog::allocate_task_id(Timestamp now) {
  return last_task_ = get_next_task_id(last_task_, context_.id, now);
}

void CommitLog::defer_reply(ReplyHandler handler, Reply reply) {
  effects_.replies.emplace_back(std::move(handler), std::move(reply));
}

void CommitLog::defer_claim_reply(ReplyHandler handler, Reply reply) {
  effects_.claim_replies.emplace_back(std::move(handler), std::move(reply));
}

void CommitLog::seal() {
  sealed_.push_back({builder_.seal(context_.node.clock.now(), last_task_), std::exchange(effects_, {})});
  sealed_bytes_ += sealed_.back().commit->bytes().size();
}

bool CommitLog::may_send() const {
  const bool is_full_enough =
      sealed_.size() > in_flight_ || builder_.bytes().size() >= context_.settings.commit_bytes_eager_min;
  return !in_flight_ || (is_full_enough && in_flight_ < commits_in_flight_max);
}

void CommitLog::flush() {
  run_deferred_writes();
  if (!builder_.empty()) {
    seal();
  } else if (sealed_.empty()) {
    flush_without_frames();
  }
  while (in_flight_ < std::min(sealed_.size(), commits_in_flight_max)) {
    context_.node.journal.append(context_.term, sealed_[in_flight_++].commit);
  }
}

void CommitLog::flush_without_frames() {
  const Millis now = context_.node.clock.steady();
  if (!checks_.empty() && checks_.front().deadline <= now) return seal();
  if (effects_.empty()) return;
  if (context_.node.journal.is_exclusive()) return releasable_.push_back(std::exchange(effects_, {}));
  // If another node has become the owner, these replies are stale.
  checks_.push_back({++last_check_id_, now + ownership_check_timeout_ms, std::exchange(effects_, {})});
  context_.check_ownership(last_check_id_);
}

void CommitLog::confirm_ownership(std::uint64_t check_id) {
  for (; !checks_.empty() && checks_.front().id <= check_id; checks_.pop_front())
    releasable_.push_back(std::move(checks_.front().effects));
}

std::optional<Millis> CommitLog::get_check_deadline() const {
  return checks_.empty() ? std::nullopt : std::optional(checks_.front().deadline);
}

void CommitLog::handle_stored(const Commit& commit) {
  if (!in_flight_ || commit.head().hash != sealed_.front().commit->head().hash) return;
  confirm_ownership(last_check_id_);
  releasable_.push_back(std::move(sealed_.front().effects));
  sealed_bytes_ -= commit.bytes().size();
  sealed_.pop_front();
  --in_flight_;
}

void CommitLog::release_effects() {
  for (Effects& effects : std::exchange(releasable_, {})) {
    if (!effects.deliveries.empty()) context_.deliver(std::move(effects.deliveries));
    for (auto& [handler, reply] : effects.claim_replies) handler(std::move(reply));
    for (auto& [handler, reply] : effects.replies) handler(std::move(reply));
    for (const StopRequest& request : effects.stops) context_.stop(request);
  }
}

void CommitLog::fail_pending_requests(const RequestError& error) {
  release_effects();
  const auto fail_replies = [&](const Effects& effects) {
    for (const auto& [handler, reply] : effects.claim_replies) handler(make_error_reply(error));
    for (const auto& [handler, reply] : effects.replies) handler(make_error_reply(error));
  };
  for (const OwnershipCheck& check : std::exchange(checks_, {})) fail_replies(check.effects);
  for (const Sealed& sealed : std::exchange(sealed_, {})) fail_replies(sealed.effects);
  fail_replies(std::exchange(effects_, {}));
}

Frame CommitLog::read_frame(ShardId shard, Position position) {
  const CommitNumber commit = get_commit_number(position);
  const CommitNumber first_unstored = last_stored() + 1;
  if (commit < first_unstored) return reader_->read_frame(shard, position);
  const std::string_view bytes =
      commit == builder_.number() ? builder_.bytes() : sealed_.at(commit - first_unstored).commit->bytes();
  return parse_frame(bytes.substr(get_byte_offset(position)), position);
}

}  // namespace waybill
