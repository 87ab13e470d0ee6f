#include "projections/runtime/views.hpp"

#include <future>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "projections/runtime/state_store_connection.hpp"

namespace waybill {
namespace {

constexpr std::chrono::milliseconds release_poll_interval{10};

void remove_views_files(std::filesystem::path file) {
  remove_database(file);
  remove_database(file.replace_extension("new"));
}

}  // namespace

struct Views::Impl {
  struct Slot {
    /// Guards `views`.
    std::mutex mutex;
    std::shared_ptr<ShardViews> views;
    std::atomic<bool> is_ready = false;
    std::atomic<CommitNumber> stored_commit = 0;
    /// Adds or removes the shard. Only the journal's thread, and the destructor, use the object.
    std::jthread job;
  };

  Impl(Journal& source, ViewsOptions views_options)
      : journal(source), options(std::move(views_options)), slots(journal.shard_count()) {}

  ~Impl() {
    for (Slot& slot : slots) slot.job = {};
    for (Slot& slot : slots) {
      if (slot.views) slot.views->projector().stop();
    }
  }

  std::shared_ptr<ShardViews> find_views(ShardId shard) {
    if (shard >= slots.size()) return nullptr;
    const std::lock_guard lock(slots[shard].mutex);
    return slots[shard].views;
  }

  /// Returns the default value if the node does not have `shard`.
  template <class Value>
  Value get_projector_value(ShardId shard, Value (Projector::*get)() const) {
    const auto views = find_views(shard);
    return views ? (views->projector().*get)() : Value{};
  }

  void open_shard(ShardId shard, const std::stop_token& stop_token) {
    const auto views =
        std::make_shared<ShardViews>(get_views_path(options.directory, shard), shard, journal,
                                     options.journal_id, readers, options.on_redactions_folded, stop_token);
    const std::scoped_lock lock(observers_mutex, slots[shard].mutex);
    for (const EventObserver& observer : observers) views->projector().add_observer(observer);
    slots[shard].views = views;
  }

  void close_shard(ShardId shard, const std::stop_token& stop_token) {
    Slot& slot = slots[shard];
    std::unique_lock lock(slot.mutex);
    std::shared_ptr<ShardViews> views = std::exchange(slot.views, nullptr);
    lock.unlock();
    slot.stored_commit = 0;
    if (views) views->projector().stop();
    // Running queries and an unloading shard still read the file.
    while (views.use_count() > 1 && !stop_token.stop_requested())
      std::this_thread::sleep_for(release_poll_interval);
    views.reset();
    remove_views_files(get_views_path(options.directory, shard));
  }

  template <class Request>
  void submit_after_sync(ShardId shard, Request request) {
    if (!has_shard(shard)) return request.on_failure(make_shard_not_kept_error(shard));
    journal.sync(ShardSet().set(shard), [this, shard, request = std::move(request)](bool is_synced) mutable {
      const auto views = has_shard(shard) ? find_views(shard) : nullptr;
      if (!views) return request.on_failure(make_shard_not_kept_error(shard));
      if (is_synced) return views->projector().submit(std::move(request));
      request.on_failure(
          {ErrorKind::unavailable, "unavailable",
           fmt::format("the journal cannot be reached, so a read of shard {} could be stale", shard)});
    });
  }

  bool has_shard(ShardId shard) const { return shard < slots.size() && slots[shard].is_ready; }

  Journal& journal;
  const ViewsOptions options;
  std::mutex observers_mutex;
  std::vector<EventObserver> observers;
  std::vector<Slot> slots;
  ReaderPool readers{journal, options.reader_thread_count};
};

Views::Views(Journal& journal, ViewsOptions options)
    : impl_(std::make_unique<Impl>(journal, std::move(options))) {
  const ShardSet kept_shards = journal.get_initial_shards();
  std::vector<std::future<void>> replays;
  for (ShardId shard = 0; shard < journal.shard_count(); ++shard) {
    if (kept_shards[shard]) {
      replays.push_back(std::async(std::launch::async, [this, shard] { impl_->open_shard(shard, {}); }));
    } else {
      remove_views_files(get_views_path(impl_->options.directory, shard));
    }
  }
  for (std::future<void>& replay : replays) replay.get();
  for (const ShardId shard : list_shards(kept_shards)) impl_->slots[shard].is_ready = true;
}

Views::~Views() = default;

void Views::add_shard(ShardId shard, std::function<void()> on_ready,
                      std::function<void(std::string)> on_failure) {
  impl_->slots[shard].job = std::jthread([=, &impl = *impl_](const std::stop_token& stop_token) {
    try {
      impl.open_shard(shard, stop_token);
    } catch (const std::exception& error) {
      if (stop_token.stop_requested()) return;
      return on_failure(fmt::format("cannot build the views of shard {}: {}", shard, error.what()));
    }
    // The projector has not received the commits that were stored during its replay.
    impl.find_views(shard)->projector().flush([=, &slot = impl.slots[shard]] {
      const std::lock_guard lock(slot.mutex);
      if (stop_token.stop_requested()) return;
      slot.is_ready = true;
      on_ready();
    });
  });
}

void Views::remove_shard(ShardId shard, std::function<void()> on_removed) {
  Impl::Slot& slot = impl_->slots[shard];
  {
    const std::lock_guard lock(slot.mutex);
    slot.job.request_stop();
    slot.is_ready = false;
  }
  slot.job = std::jthread(
      [=, &impl = *impl_, previous_job = std::move(slot.job)](const std::stop_token& stop_token) mutable {
        previous_job = {};
        try {
          impl.close_shard(shard, stop_token);
        } catch (const std::exception& error) {
          spdlog::error("cannot delete the views of shard {}: {}", shard, error.what());
        }
        on_removed();
      });
}

bool Views::has_shard(ShardId shard) const { return impl_->has_shard(shard); }

void Views::read(ShardId shard, std::function<void(ViewReader&)> query, FailureHandler on_failure,
                 Freshness freshness) {
  impl_->submit_after_sync(shard, PendingRead{std::move(query), std::move(on_failure), freshness});
}

void Views::count(ShardId shard, TaskFilter filter, GroupVisitor visit, std::function<void()> done,
                  FailureHandler on_failure, Freshness freshness) {
  PendingCount count{std::move(filter), std::move(visit), std::move(done), on_failure};
  // The projector has group counts in memory, but may be busy with a long write.
  if (count.filter.is_group_only() && freshness == Freshness::latest)
    return impl_->submit_after_sync(shard, std::move(count));
  read(
      shard,
      [count = std::move(count)](ViewReader& reader) {
        reader.for_each_count(count.filter, count.visit);
        count.done();
      },
      std::move(on_failure), freshness);
}

std::vector<Entity> Views::read_accounts() {
  const auto state_store = open_state_store(account_shard);
  Projector& projector = impl_->find_views(account_shard)->projector();
  std::vector<Entity> accounts;
  const auto add_account = [&](Entity entity) {
    if (is_account_type(entity.subject)) accounts.push_back(std::move(entity));
  };
  const std::uint64_t generation = projector.generation();
  try {
    state_store->for_each_entity(add_account);
  } catch (const std::exception& error) {
    if (!is_views_corruption(error) || !projector.rebuild_and_wait(generation)) throw;
    state_store->for_each_entity(add_account);
  }
  return accounts;
}

void Views::add_observer(const EventObserver& observer) {
  const std::lock_guard lock(impl_->observers_mutex);
  impl_->observers.push_back(observer);
  for (ShardId shard = 0; shard < impl_->slots.size(); ++shard) {
    if (const auto views = impl_->find_views(shard)) views->projector().add_observer(observer);
  }
}

std::size_t Views::get_lag_bytes(ShardId shard) const {
  return impl_->get_projector_value(shard, &Projector::lag_bytes);
}

CommitNumber Views::get_stored_commit(ShardId shard) const {
  return std::max(impl_->slots.at(shard).stored_commit.load(), get_applied_commit(shard));
}

CommitNumber Views::get_applied_commit(ShardId shard) const {
  return impl_->get_projector_value(shard, &Projector::get_applied_commit);
}

void Views::enqueue_commit(CommitPtr commit) {
  impl_->slots[commit->shard()].stored_commit = commit->number();
  if (const auto views = impl_->find_views(commit->shard()))
    views->projector().enqueue_commit(std::move(commit));
}

void Views::catch_up(ShardId shard, std::function<void()> done) {
  if (const auto views = impl_->find_views(shard)) views->projector().flush(std::move(done));
}

bool Views::is_rebuilding(ShardId shard) const {
  return impl_->get_projector_value(shard, &Projector::is_corrupt);
}

std::unique_ptr<StateStore> Views::open_state_store(ShardId shard) {
  auto views = impl_->find_views(shard);
  if (!views) throw make_shard_not_kept_error(shard);
  return connect_state_store(std::move(views), shard);
}

}  // namespace waybill
