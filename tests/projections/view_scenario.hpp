// Views over a real embedded journal, to which a test appends commits by hand.
#pragma once

#include <future>
#include <map>
#include <semaphore>

#include "events/journal/journal.hpp"
#include "events/support/buffers.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tests/support/files.hpp"

namespace waybill::test {

class ViewScenario : private JournalListener {
 public:
  static constexpr ShardId shard_count = 4;
  /// Holds every domain but `remote_domain`. The reads use it.
  static constexpr ShardId shard = account_shard;
  static constexpr std::string_view remote_domain = "remote";
  static ShardId get_shard(std::string_view domain) { return domain == remote_domain ? shard + 1 : shard; }
  using Edit = std::function<void(schema::EventT&)>;

  ViewScenario();
  ~ViewScenario() override;

  void open();
  void close();
  std::filesystem::path views_file() const { return get_views_path(directory.path(), shard); }

  /// A job of `service` in the default domain, unless `edit` says otherwise.
  TaskId create(const std::string& service, const Edit& edit = {});
  void add(TaskId id, EventType type, Status status, const Edit& edit = {});
  /// Attempted, and then Succeeded or Failed.
  void finish(TaskId id, Status status = Status::DONE);
  void change(ChangeType change_type, const Entity& entity, const std::string& by = "ada",
              const std::string& reason = {});
  void remove(std::vector<TaskId> ids);
  Position add_frame(ShardId shard_id, FrameKind kind, std::string_view body, Position previous = 0);
  /// Stores what was added, and feeds it to the views.
  void commit();

  /// Throws the read's RequestError.
  template <class Work>
  auto read(Work work) {
    std::optional<decltype(work(std::declval<ViewReader&>()))> result;
    run_read([&](ViewReader& reader) { result = work(reader); });
    return std::move(*result);
  }
  /// Reads every page, newest first.
  std::vector<TaskId> list(const TaskFilter& filter, std::size_t page_size = 100);
  StatusCounts count(const TaskFilter& filter = {});
  void catch_up();

  TempDirectory directory;
  std::unique_ptr<Journal> journal;
  std::unique_ptr<Views> views;
  std::unique_ptr<StateStore> state_store;
  std::unique_ptr<AccountCache> accounts;
  Timestamp now = 1'800'000'000'000;
  /// What the events so far fold to.
  std::map<TaskId, TaskState> states;

 private:
  struct Shard {
    std::uint64_t term = 0;
    TaskId last_task = 0;
    std::optional<CommitBuilder> builder;
  };

  void on_assigned(ShardId shard_id, std::uint64_t term, const ShardHead& head) override;
  void on_revoked(ShardId, const std::string&) override {}
  void on_stored(CommitPtr commit) override;
  void append(const schema::EventT& event);
  void run_read(const std::function<void(ViewReader&)>& work);

  std::array<Shard, shard_count> shards_;
  std::map<TaskId, QueueKey> queue_keys_;
  std::counting_semaphore<> notifications_{0};
};

Entity make_entity(EntityType entity_type, const std::string& domain, const std::string& name);

}  // namespace waybill::test
