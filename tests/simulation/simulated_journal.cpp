#include "tests/simulation/simulated_journal.hpp"

namespace waybill::simulation {

class SimulatedJournal::Reader final : public JournalReader {
 public:
  explicit Reader(SimulatedJournal& journal) : journal_(journal) {}

  Frame read_frame(ShardId shard, Position position) override {
    if (journal_.world_.random_bool(journal_.world_.faults.failed_read))
      throw std::runtime_error(std::string(injected_fault_message));
    Frame frame = read_frame_from(mirror(shard), position);
    // As in the real reader, the body is valid only until the next call.
    frame.body = body_.assign(frame.body);
    return frame;
  }
  ShardHead read_head(ShardId shard) override {
    return mirror(shard).empty() ? ShardHead{} : mirror(shard).back()->head();
  }
  CommitPtr read_commit(ShardId shard, CommitNumber number) override {
    return number <= mirror(shard).size() ? mirror(shard).at(number - 1) : nullptr;
  }

 private:
  const std::vector<CommitPtr>& mirror(ShardId shard) const {
    journal_.check_readable(shard);
    return journal_.shards_[shard].mirror;
  }

  SimulatedJournal& journal_;
  std::string body_;
};

SimulatedJournal::SimulatedJournal(World& world, Store& store, std::string node, ShardSet initial_shards,
                                   const bool& is_crashed)
    : world_(world),
      store_(store),
      node_(std::move(node)),
      is_crashed_(is_crashed),
      shards_(store.owners.size()),
      followed_shards_(initial_shards),
      readable_shards_(initial_shards) {
  const bool are_mirrors_empty = !store.exclusive && world.random_bool(0.2);
  if (are_mirrors_empty) return;
  for (const ShardId shard : list_shards(initial_shards))
    shards_[shard].mirror = store.history.commits[shard];
}

void SimulatedJournal::add_copy(ShardId shard) {
  world_.trace("{} has copied shard {}", node_, shard);
  shards_[shard].mirror = store_.history.commits[shard];
  followed_shards_.set(shard);
  readable_shards_.set(shard);
  poll(shard, world_.random_latency());
}

void SimulatedJournal::remove_copy(ShardId shard) {
  followed_shards_.reset(shard);
  revoke(shard, shards_[shard].term, "this node no longer keeps the shard");
}

void SimulatedJournal::delete_copy(ShardId shard) {
  world_.trace("{} deletes shard {}", node_, shard);
  readable_shards_.reset(shard);
  shards_[shard].mirror.clear();
}

void SimulatedJournal::check_readable(ShardId shard) const {
  world_.require(readable_shards_[shard], "node {} read shard {}, which it does not keep", node_, shard);
}

void SimulatedJournal::start(JournalListener& listener) {
  listener_ = &listener;
  for (ShardId shard = 0; shard < shards_.size(); ++shard) poll(shard, world_.random_latency());
}

void SimulatedJournal::stop() { listener_ = nullptr; }

void SimulatedJournal::poll(ShardId shard, Millis delay) {
  const auto on_poll = [this, shard] {
    if (const Millis remaining_ms = notifications_resume_at_ - world_.clock.steady(); remaining_ms > 0)
      return poll(shard, remaining_ms);
    if (!followed_shards_[shard]) return;
    mirror_new_commits(shard);
    ShardMirror& state = shards_[shard];
    if (store_.owners[shard] != node_) return revoke(shard, state.term, "the shard was reassigned");
    if (state.term) return;
    world_.trace("{} acquires shard {}", node_, shard);
    listener_->on_assigned(shard, state.term = ++term_count_, store_.history.head(shard));
  };
  world_.schedule_work(delay, on_poll, &is_crashed_);
}

void SimulatedJournal::mirror_new_commits(ShardId shard) {
  if (!followed_shards_[shard]) return;
  ShardMirror& state = shards_[shard];
  const std::vector<CommitPtr>& commits = store_.history.commits[shard];
  while (state.mirror.size() < commits.size()) {
    const CommitPtr commit = commits[state.mirror.size()];
    const CommitPtr own_commit = std::exchange(state.appending, nullptr);
    if (!own_commit || own_commit->head().hash != commit->head().hash) {
      if (own_commit && world_.bug == PlantedBug::acknowledges_fenced_owner) listener_->on_stored(own_commit);
      revoke(shard, state.term, "another node's commit was stored first");
    }
    state.mirror.push_back(commit);
    listener_->on_stored(commit);
  }
  send_next(shard);
}

void SimulatedJournal::revoke(ShardId shard, std::uint64_t term, const std::string& reason) {
  ShardMirror& state = shards_[shard];
  if (!term || state.term != term) return;
  state.term = 0;
  state.appending = nullptr;
  state.queued.clear();
  listener_->on_revoked(shard, reason);
  poll(shard, world_.random_latency());
}

void SimulatedJournal::append(std::uint64_t term, CommitPtr commit) {
  const ShardId shard = commit->shard();
  ShardMirror& state = shards_[shard];
  if (term != state.term) return;
  state.queued.push_back(std::move(commit));
  send_next(shard);
}

void SimulatedJournal::send_next(ShardId shard) {
  ShardMirror& state = shards_[shard];
  if (state.appending || state.queued.empty()) return;
  const std::uint64_t term = state.term;
  const CommitPtr commit = state.appending = state.queued.front();
  state.queued.erase(state.queued.begin());
  if (world_.bug == PlantedBug::acknowledges_before_commit) {
    state.mirror.push_back(commit);
    listener_->on_stored(commit);
  }
  const AppendOutcome outcome = pick_append_outcome();
  if (outcome == AppendOutcome::stored_unacknowledged) {
    deliver_append(term, commit);
    return revoke(shard, term, "an append timed out");
  }
  if (outcome != AppendOutcome::lost)
    world_.schedule_work(world_.random_latency(), [=, this] { deliver_append(term, commit); });
  if (outcome != AppendOutcome::acknowledged) {
    world_.schedule_work(
        world_.random_latency(), [=, this] { revoke(shard, term, "an append failed"); }, &is_crashed_);
  }
}

AppendOutcome SimulatedJournal::pick_append_outcome() {
  using enum AppendOutcome;
  if (const auto outcome = std::exchange(world_.faults.next_append, std::nullopt)) return *outcome;
  if (!world_.random_bool(world_.faults.failed_append)) return acknowledged;
  return world_.random_choice({lost, stored_unacknowledged, stored_late});
}

void SimulatedJournal::deliver_append(std::uint64_t term, const CommitPtr& commit) {
  const ShardId shard = commit->shard();
  // An in-flight file write ends with its process; an in-flight Kafka record may still be stored.
  if (store_.exclusive && (is_crashed_ || shards_[shard].term != term)) return;
  if (commit->follows(store_.history.head(shard))) return store_.add(commit);
  const auto detect_conflict = [=, this] {
    mirror_new_commits(shard);
    revoke(shard, term, "the commit does not follow the head");
  };
  world_.schedule_work(world_.random_latency(), detect_conflict, &is_crashed_);
}

void SimulatedJournal::sync(ShardSet shards, std::function<void(bool)> done) {
  const auto fetch_commits = [this, shards, done = std::move(done)] {
    const bool is_synced =
        !world_.random_bool(world_.faults.failed_sync) && (shards & ~followed_shards_).none();
    for (const ShardId shard : list_shards(is_synced ? shards : ShardSet())) mirror_new_commits(shard);
    // Other nodes may commit before `done` runs.
    world_.schedule_work(world_.random_latency(), [=] { done(is_synced); }, &is_crashed_);
  };
  world_.schedule_work(0, fetch_commits, &is_crashed_);
}

std::unique_ptr<JournalReader> SimulatedJournal::open_reader() { return std::make_unique<Reader>(*this); }

}  // namespace waybill::simulation
