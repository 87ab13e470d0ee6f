#include "tools/server/api/tasks/event_feed.hpp"

#include <pthread.h>

#include <list>
#include <ranges>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "events/support/json/writer.hpp"
#include "events/support/limits.hpp"
#include "events/support/mailbox.hpp"
#include "events/task/event_json.hpp"
#include "events/task/published_event.hpp"
#include "events/task/removal_events.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/task_status/event_filter.hpp"
#include "tools/server/api/entities/change_json.hpp"
#include "tools/server/api/tasks/stream_cursor.hpp"
#include "tools/server/engine/filter_encoding.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

/// The feed waits this long for more commits, to batch socket writes on a busy server.
constexpr std::chrono::milliseconds feed_round_pause{5};
constexpr std::chrono::seconds feed_idle_interval{1}, poll_duration_max{10};
/// Approximate limits on what one batch returns, and reads from the journal.
constexpr std::size_t batch_text_bytes_max = 128 * limits::kib;
constexpr std::size_t batch_commit_bytes_max = limits::mib;
/// At this size a batch ends within a commit, which attributes and outputs can make far larger as text.
constexpr std::size_t batch_text_bytes_limit = 2 * limits::mib;

struct EventPoll {
  IncomingShardCallPtr call;
  EventFilter filter;
  /// Set if the poll includes changes of entities.
  std::optional<TaskFilter> change_filter;
  /// Its `next` is the lowest unread position.
  schema::EventBatchT batch;
  std::chrono::steady_clock::time_point deadline;
};

/// Serves all polls on one thread, one batch of each in turn. Thread-safe.
class EventFeed {
 public:
  explicit EventFeed(const ShardAccess& shards)
      : views_(shards.views),
        accounts_(shards.accounts),
        journal_(shards.journal.open_reader()),
        completer_(*journal_, std::bind_front(&AccountCache::publishes_output, &accounts_)) {
    thread_ = std::jthread([this] { serve(); });
    pthread_setname_np(thread_.native_handle(), "event-feed");
  }
  ~EventFeed() { inbox_.close(); }

  void add_poll(const IncomingShardCallPtr& call) {
    // A poll continues on any node, so it must delay neither a move nor a shutdown.
    call->set_pin(nullptr);
    const auto request = unpack<schema::ReadEvents>(call->argument());
    EventPoll poll{call,
                   EventFilter(decode_filter(*request.filter)),
                   request.includes_changes ? std::optional(decode_filter(*request.filter)) : std::nullopt,
                   {},
                   std::chrono::steady_clock::now() + poll_duration_max};
    poll.batch.next = request.next;
    inbox_.post(std::move(poll));
  }

  void notify_commit() {
    if (has_polls_) inbox_.wake();
  }

 private:
  void serve() {
    for (bool is_behind = false; !inbox_.is_closed();) {
      std::vector<EventPoll> added =
          polls_.empty() ? inbox_.pop_all()
                         : inbox_.pop_all(is_behind ? std::chrono::seconds{} : feed_idle_interval);
      polls_.append_range(added | std::views::as_rvalue);
      has_polls_ = true;
      is_behind = false;
      for (auto poll = polls_.begin(); poll != polls_.end();) {
        const bool is_finished = advance_poll(*poll);
        is_behind |= has_unread_commit(*poll);
        poll = is_finished ? polls_.erase(poll) : std::next(poll);
      }
      has_polls_ = !polls_.empty();
      if (!is_behind) std::this_thread::sleep_for(feed_round_pause);
    }
  }

  bool has_unread_commit(const EventPoll& poll) const {
    return get_commit_number(poll.batch.next) <= views_.get_stored_commit(poll.call->shard());
  }

  /// Returns whether it has responded.
  bool advance_poll(EventPoll& poll) {
    const ShardId shard = poll.call->shard();
    try {
      if (!views_.has_shard(shard)) throw make_shard_not_kept_error(shard);
      read_events(poll);
    } catch (const std::exception& error) {
      poll.call->respond_with_error(views_.has_shard(shard) ? to_request_error(error)
                                                            : make_shard_not_kept_error(shard));
      return true;
    }
    if (poll.batch.events.empty() && !poll.call->is_cancelled() &&
        std::chrono::steady_clock::now() < poll.deadline)
      return false;
    poll.call->respond_with_body(pack(poll.batch));
    return true;
  }

  /// Of the filter's fields, only the domains, `partner` and `schedule` apply to a change.
  bool matches_change(const TaskFilter& filter, const schema::Change& change) const {
    const schema::Entity& entity = *change.entity();
    const std::string_view domain = to_view(entity.domain());
    if (filter.domains && !std::ranges::contains(*filter.domains, domain)) return false;
    // An earlier change belongs to a deleted domain of the same name.
    if (const auto instance = accounts_.find_domain(domain); instance && change.at() < instance->created_at)
      return false;
    if (!filter.partner && !filter.schedule) return true;
    return (entity.subject() == EntityType::partner ? filter.partner : filter.schedule) ==
           to_view(entity.name());
  }

  /// Returns the JSON of an event or a published change, or an empty string if the poll does not select it.
  std::string format_if_selected(EventPoll& poll, const Frame& frame, const Commit& commit) {
    if (frame.kind == FrameKind::change) {
      const bool is_selected =
          poll.change_filter && matches_change(*poll.change_filter, get_root<schema::Change>(frame.body));
      return is_selected ? format_change(frame) : std::string();
    }
    if (!poll.filter.matches(frame, *journal_)) return {};
    return event_json(get_root<schema::Event>(completer_.complete_event(frame.body, &commit)));
  }

  void read_events(EventPoll& poll) {
    // The cache could keep bytes that have been erased since.
    const absl::Cleanup clear_cache = [&] { journal_->clear_cache(); };
    std::size_t commit_bytes = 0, text_bytes = 0;
    while (has_unread_commit(poll) && commit_bytes < batch_commit_bytes_max &&
           text_bytes < batch_text_bytes_max) {
      const CommitPtr commit = journal_->read_commit(poll.call->shard(), get_commit_number(poll.batch.next));
      if (!commit) throw make_shard_not_kept_error(poll.call->shard());
      commit_bytes += commit->bytes().size();
      Position next = make_position(commit->number() + 1, 0);
      const auto add_frame = [&](const Frame& frame) {
        if (frame.position < poll.batch.next) return;
        if (text_bytes >= batch_text_bytes_limit) {
          next = std::min(next, frame.position);
          return;
        }
        std::string json = format_if_selected(poll, frame, *commit);
        if (json.empty()) return;
        text_bytes += json.size();
        poll.batch.events.push_back(std::make_unique<schema::StreamedEventT>(
            schema::StreamedEventT{.position = frame.position,
                                   .json = std::move(json),
                                   .is_change = frame.kind == FrameKind::change}));
      };
      commit->for_each_frame([&](const Frame& frame) {
        find_published_change(frame) ? add_frame(frame) : for_each_event(frame, add_frame);
      });
      poll.batch.next = next;
    }
  }

  Views& views_;
  const AccountCache& accounts_;
  std::unique_ptr<JournalReader> journal_;
  EventCompleter completer_;
  Mailbox<EventPoll> inbox_;
  std::list<EventPoll> polls_;
  std::atomic<bool> has_polls_ = false;
  std::jthread thread_;
};

Position find_start_position(Journal& journal, ShardId shard, CommitNumber head,
                             const schema::OpenEventsT& request) {
  const Position end = make_position(head + 1, 0);
  if (!request.next && !request.since) return end;
  const auto reader = journal.open_reader();
  const CommitNumber first = reader->read_base(shard).number + 1;
  if (!request.next) {
    const auto numbers = std::views::iota(first, head + 1);
    const auto found = std::ranges::partition_point(numbers, [&](CommitNumber number) {
      return reader->read_commit(shard, number)->header().at() < *request.since;
    });
    return found == numbers.end() ? end : make_position(*found, 0);
  }
  if (request.next > end) throw make_cursor_past_end_error();
  if (get_commit_number(request.next) >= first) return request.next;
  throw RequestError(ErrorKind::gone, "trimmed",
                     "a cleanup has erased events after Last-Event-ID; reconnect without that header");
}

}  // namespace

CommitListener add_event_feed(const ShardAccess& shards) {
  // The query runs once this node has every commit that any node has acknowledged.
  shards.calls.add_query(open_events_query, [shards](ViewReader&, const IncomingShardCall& call) {
    schema::EventBatchT batch;
    batch.next =
        find_start_position(shards.journal, call.shard(), shards.views.get_stored_commit(call.shard()),
                            unpack<schema::OpenEvents>(call.argument()));
    return pack(batch);
  });
  const auto feed = std::make_shared<EventFeed>(shards);
  shards.calls.add_handler(read_events_call, std::bind_front(&EventFeed::add_poll, feed));
  return [feed](const CommitPtr&) { feed->notify_commit(); };
}

}  // namespace waybill::api
