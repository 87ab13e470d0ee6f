// One node's views: the history as of commits that lag behind the journal.
#pragma once

#include "tests/simulation/simulated_journal.hpp"

namespace waybill::simulation {

class SimulatedViews final : public StateStores {
 public:
  SimulatedViews(World& world, const History& history, const SimulatedJournal& journal,
                 const bool& is_crashed);

  void enqueue_commit(CommitPtr commit) override;
  void catch_up(ShardId shard, std::function<void()> done) override;
  CommitNumber get_applied_commit(ShardId shard) const override { return written_[shard]; }
  std::unique_ptr<StateStore> open_state_store(ShardId shard) override;

 private:
  class Connection;

  void fold();

  World& world_;
  const History& history_;
  const SimulatedJournal& journal_;
  const bool& is_crashed_;
  std::vector<CommitNumber> written_;
  bool is_fold_scheduled_ = false;
};

}  // namespace waybill::simulation
