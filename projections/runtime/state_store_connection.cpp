#include "projections/runtime/state_store_connection.hpp"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "projections/state_store/acknowledgement_index.hpp"
#include "projections/state_store/payload_index.hpp"
#include "projections/state_store/relation_index.hpp"
#include "projections/state_store/shard_queries.hpp"

namespace waybill {
namespace {

class StateStoreConnection final : public StateStore {
  template <class Query>
  auto run_lookup(Query query) {
    // A nested lookup from a visitor must not end the outer lookup's transaction.
    if (is_in_lookup_) return query(connection_.begin_transaction());
    // `get_applied_commit` may have advanced since the read transaction began.
    const std::uint64_t transaction_count = projector_.transaction_count();
    if (std::exchange(last_transaction_count_, transaction_count) != transaction_count)
      connection_.end_transaction();
    is_in_lookup_ = true;
    const absl::Cleanup done = [this] { is_in_lookup_ = false; };
    try {
      return query(connection_.begin_transaction());
    } catch (const std::exception& error) {
      connection_.end_transaction();
      if (!is_views_corruption(error)) throw;
      spdlog::warn("rebuilding the views: {}", error.what());
      projector_.report_corruption(connection_.generation());
      throw;
    }
  }

 public:
  StateStoreConnection(std::shared_ptr<ShardViews> views, ShardId shard)
      : views_(std::move(views)), shard_(shard) {}

  CommitNumber get_applied_commit() const override { return projector_.get_applied_commit(); }
  std::size_t lag_bytes() const override { return projector_.lag_bytes(); }

  void for_each_entity(const std::function<void(Entity)>& visit) override {
    for (Entity& entity : run_lookup([&](ViewFile& file) { return query_shard_entities(file, shard_); }))
      visit(std::move(entity));
  }

  void for_each_unfinished(const UnfinishedVisitor& visit) override {
    run_lookup([&](ViewFile& file) { scan_unfinished(file, visit); });
  }

  void for_each_counted_start(Timestamp now,
                              const std::function<void(const QueueKey&, Timestamp)>& visit) override {
    for (const auto& [queue, until] :
         run_lookup([&](ViewFile& file) { return query_counted_starts(file, shard_, now); }))
      visit(queue, until);
  }

  std::optional<TaskState> find_task(TaskId id) override {
    const auto row = run_lookup([&](ViewFile& file) { return file.find_task(id); });
    return row ? std::optional(row->state) : std::nullopt;
  }

  TaskId find_task_with_key(std::string_view key) override {
    return find_newest_task(key.substr(0, key.find('/')), make_key_label(key), task_id_end);
  }

  TaskId find_task_with_document(std::string_view domain, std::string_view document, TaskId before) override {
    return find_newest_task(domain, make_document_label(document), before);
  }

  std::vector<TaskId> list_children(TaskId parent) override {
    return run_lookup([&](ViewFile& file) { return file.list_tasks_with_label(make_parent_label(parent)); });
  }

  std::vector<TaskId> list_failed_by(TaskId cause) override {
    return run_lookup([&](ViewFile& file) { return query_failed_by(file, cause); });
  }

  std::vector<TaskId> list_obsolete_failures() override {
    return run_lookup([&](ViewFile& file) { return query_obsolete_failures(file, shard_); });
  }

  std::vector<Position> list_unreferenced_payloads() override {
    return run_lookup([&](ViewFile& file) { return query_unreferenced_payloads(file, shard_); });
  }

  std::optional<AcknowledgementEntry> find_acknowledgement_entry(
      AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
      const std::function<bool(TaskId)>& is_skipped) override {
    return run_lookup([&](ViewFile& file) {
      return query_acknowledgement_entry(file, bound, last_key, direction, is_skipped);
    });
  }

  void end_read_transaction() override {
    if (!is_in_lookup_) connection_.end_transaction();
  }

 private:
  TaskId find_newest_task(std::string_view domain, LabelHash label, TaskId before) {
    return run_lookup([&](ViewFile& file) {
      return query_newest_task(file, connection_.label_filters(), domain, label, before);
    });
  }

  const std::shared_ptr<ShardViews> views_;
  const ShardId shard_;
  Projector& projector_ = views_->projector();
  ViewConnection connection_{projector_};
  std::uint64_t last_transaction_count_ = 0;
  bool is_in_lookup_ = false;
};

}  // namespace

std::unique_ptr<StateStore> connect_state_store(std::shared_ptr<ShardViews> views, ShardId shard) {
  return std::make_unique<StateStoreConnection>(std::move(views), shard);
}

}  // namespace waybill
