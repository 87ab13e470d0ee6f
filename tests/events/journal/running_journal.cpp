#include "tests/events/journal/running_journal.hpp"

#include <future>

#include "tests/support/wait.hpp"

namespace waybill::test {

CommitPtr make_next_commit(ShardId shard, ShardId shard_count, const ShardHead& head, std::string_view text,
                           std::uint64_t writer) {
  CommitBuilder builder(shard, shard_count, writer, head);
  builder.add(FrameKind::payload, text);
  return builder.seal(1'000, 0);
}

std::string get_payload(const Commit& commit) {
  return std::string(parse_frame(commit.bytes().substr(sizeof(schema::CommitHeader)), 0).body);
}

std::string read_payloads(JournalReader& reader, ShardId shard) {
  std::string texts;
  for (CommitNumber number = 1; const CommitPtr commit = reader.read_commit(shard, number); ++number) {
    texts += (number > 1 ? " " : "") + get_payload(*commit);
  }
  return texts;
}

std::string get_exception_message(const std::function<void()>& action) try {
  action();
  return "nothing was thrown";
} catch (const std::exception& error) {
  return error.what();
}

RunningJournal::RunningJournal(std::unique_ptr<Journal> journal, std::uint64_t writer)
    : journal_(std::move(journal)), writer_(writer) {
  journal_->start(*this);
}

RunningJournal::Shard RunningJournal::shard(ShardId id) {
  const std::lock_guard lock(mutex_);
  return shards_[id];
}

RunningJournal::Shard RunningJournal::wait_for_term(ShardId id, std::uint64_t after) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::milliseconds(default_timeout_ms),
                         [&] { return shards_[id].term > after; })) {
    throw std::runtime_error("shard " + std::to_string(id) + " was not assigned: " + shards_[id].reason);
  }
  return shards_[id];
}

CommitPtr RunningJournal::try_write(ShardId id, const std::function<void(CommitBuilder&)>& fill) {
  const Shard before = wait_for_term(id);
  CommitBuilder builder(id, journal_->shard_count(), writer_, before.head);
  fill(builder);
  const CommitPtr commit = builder.seal(1'000, 0);
  journal_->append(before.term, commit);

  std::unique_lock lock(mutex_);
  const Shard& current = shards_[id];
  const auto is_resolved = [&] {
    return current.term != before.term || current.head.number > before.head.number;
  };
  if (!changed_.wait_for(lock, std::chrono::milliseconds(default_timeout_ms), is_resolved)) {
    throw std::runtime_error("an append was neither stored nor revoked");
  }
  return current.head.hash == commit->head().hash ? commit : nullptr;
}

CommitPtr RunningJournal::try_write(ShardId id, std::string_view text) {
  return try_write(id, [&](CommitBuilder& builder) { builder.add(FrameKind::payload, text); });
}

CommitPtr RunningJournal::write(ShardId id, std::string_view text) {
  CommitPtr commit = try_write(id, text);
  if (!commit) throw std::runtime_error("an append was revoked: " + shard(id).reason);
  return commit;
}

void RunningJournal::wait_for_all_terms() {
  for (ShardId id = 0; id < journal_->shard_count(); ++id) wait_for_term(id);
}

bool RunningJournal::sync(ShardSet shards) {
  const auto promise = std::make_shared<std::promise<bool>>();
  auto synced = promise->get_future();
  journal_->sync(shards, [promise](bool done) { promise->set_value(done); });
  return synced.get();
}

void RunningJournal::on_assigned(ShardId id, std::uint64_t term, const ShardHead& head) {
  const std::lock_guard lock(mutex_);
  shards_[id].term = term;
  shards_[id].head = head;
  changed_.notify_all();
}

void RunningJournal::on_revoked(ShardId id, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  shards_[id].term = 0;
  shards_[id].reason = reason;
  ++shards_[id].revocation_count;
  changed_.notify_all();
}

void RunningJournal::on_stored(CommitPtr commit) {
  const std::lock_guard lock(mutex_);
  Shard& shard = shards_[commit->shard()];
  shard.head = commit->head();
  shard.stored.push_back(std::move(commit));
  changed_.notify_all();
}

}  // namespace waybill::test
