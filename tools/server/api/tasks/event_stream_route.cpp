// GET /v1/events: merges the events of several shards into one client's stream.
#include <fmt/format.h>

#include "projections/entities/account_cache.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/tasks/event_feed.hpp"
#include "tools/server/api/tasks/stream_cursor.hpp"
#include "tools/server/api/tasks/task_filters.hpp"
#include "tools/server/engine/filter_encoding.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

constexpr long streams_max = 1'000;
constexpr Millis stream_check_interval_ms = 1'000, keep_alive_interval_ms = 10'000;
/// Allows for the clocks of different nodes. The earlier commits have no event that the stream selects.
constexpr Millis partition_start_margin_ms = 60'000;

/// It polls a shard again only when the last batch has been written, so a slow client needs no buffer. It
/// runs on its connection's loop, and the connection owns it.
class EventStream : public std::enable_shared_from_this<EventStream> {
 public:
  EventStream(CallPtr call, std::shared_ptr<const void> stream_slot)
      : call_(std::move(call)),
        stream_slot_(std::move(stream_slot)),
        filter_(parse_query_filter(*call_)),
        includes_changes_(call_->get_boolean_parameter("changes").value_or(false)),
        since_(call_->get_time_parameter("since")),
        resume_cursor_(parse_cursor(call_->exchange().get_header("Last-Event-ID"))) {}

  void open() {
    // The history of changes is the audit trail's.
    if (includes_changes_ && filter_.domains) {
      for (const std::string& domain : *filter_.domains) call_->caller().require_right(Right::audit, domain);
    }
    if (!resume_cursor_.empty() && resume_cursor_.rbegin()->first >= shards_.journal.shard_count())
      throw make_cursor_past_end_error();
    call_->exchange().set_disconnect_handler([self = shared_from_this()] {
      for (const auto& [shard, cancel] : self->poll_cancellers_) cancel();
    });
    open_new_shards();
    if (opened_shards_.none()) begin();
  }

 private:
  /// Returns a callback that does nothing after a disconnect, and otherwise calls `method`.
  template <class Method, class... Bound>
  auto bind_weak(Method method, Bound... bound) {
    return [weak = weak_from_this(), method, bound...](auto&&... arguments) {
      if (const auto self = weak.lock())
        self->call_->run_guarded([&] { std::invoke(method, *self, bound..., arguments...); });
    };
  }

  /// A service that is partitioned later adds shards.
  void open_new_shards() {
    const ShardSet new_shards = shards_.accounts.get_shards(filter_.domains) & ~opened_shards_;
    opened_shards_ |= new_shards;
    for (const ShardId shard : list_shards(new_shards)) {
      schema::OpenEventsT request;
      if (resume_cursor_.contains(shard)) {
        request.next = resume_cursor_.at(shard);
      } else if (has_begun_ || !resume_cursor_.empty()) {
        request.since = find_partition_start(shard);
      } else {
        request.since = since_;
      }
      shards_.calls.send_call({shard, open_events_query, pack(request)},
                              bind_weak(&EventStream::handle_opened, shard));
    }
  }

  /// A time before the first job of the filter's domains in `shard`, if they use it only for partitions.
  std::optional<Timestamp> find_partition_start(ShardId shard) const {
    std::optional<Timestamp> start;
    for (const std::string& domain : filter_.domains.value_or(std::vector<std::string>())) {
      const PlacementPtr placement = shards_.accounts.get_placement(domain);
      if (placement->home_shard == shard) return std::nullopt;
      for (const auto& [name, service] : placement->services) {
        if (placement->get_service_shards(name)[shard])
          start = std::min(start.value_or(timestamp_max), service.created_at - partition_start_margin_ms);
      }
    }
    return start;
  }

  void handle_opened(ShardId shard, const ShardResponse& response) {
    if (response.problem) throw to_request_error(*response.problem);
    cursor_[shard] = get_root<schema::EventBatch>(response.body).next();
    if (has_begun_) return poll_shard(shard);
    if (cursor_.size() == opened_shards_.count()) begin();
  }

  /// Sends an id immediately, so a client that disconnects before its first event can resume without a gap.
  void begin() {
    has_begun_ = true;
    call_->exchange().begin_stream({200,
                                    format_keep_alive(),
                                    "text/event-stream",
                                    {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}}});
    for (const auto& [shard, next] : cursor_) poll_shard(shard);
    timer_ = shards_.node.get_current_loop().make_timer(bind_weak(&EventStream::check_stream));
    timer_->schedule_in(stream_check_interval_ms);
  }

  void poll_shard(ShardId shard) {
    schema::ReadEventsT request;
    request.filter = encode_filter(filter_);
    request.next = cursor_.at(shard);
    request.includes_changes = includes_changes_;
    poll_cancellers_[shard] =
        shards_.calls.send_call({shard, read_events_call, pack(request), OutgoingShardCall::Kind::poll},
                                bind_weak(&EventStream::handle_batch, shard));
  }

  void handle_batch(ShardId shard, const ShardResponse& response) {
    if (response.problem) throw to_request_error(*response.problem);
    call_->check_authorization();
    const auto& batch = get_root<schema::EventBatch>(response.body);
    std::string text;
    for (std::size_t index = 0; batch.events() && index < batch.events()->size(); ++index) {
      const schema::StreamedEvent& event = *batch.events()->Get(index);
      cursor_[shard] = event.position() + 1;
      append_cursor(text += "id: ", cursor_);
      if (event.is_change()) text += "\nevent: change";
      text.append("\ndata: ").append(to_view(event.json())).append("\n\n");
    }
    cursor_[shard] = batch.next();
    if (text.empty()) return poll_shard(shard);
    last_written_at_ = system_clock().steady();
    call_->exchange().write_chunk(std::move(text), bind_weak(&EventStream::poll_shard, shard));
  }

  void check_stream() {
    call_->check_authorization();
    open_new_shards();
    timer_->schedule_in(stream_check_interval_ms);
    if (system_clock().steady() < last_written_at_ + keep_alive_interval_ms) return;
    last_written_at_ = system_clock().steady();
    call_->exchange().write_chunk(format_keep_alive());
  }

  std::string format_keep_alive() const {
    std::string text = ": alive\nid: ";
    append_cursor(text, cursor_);
    return text + "\n\n";
  }

  const CallPtr call_;
  const ShardAccess& shards_ = call_->shards();
  const std::shared_ptr<const void> stream_slot_;
  const TaskFilter filter_;
  const bool includes_changes_;
  const std::optional<Timestamp> since_;
  const StreamCursor resume_cursor_;
  ShardSet opened_shards_;
  StreamCursor cursor_;
  std::map<ShardId, ShardCalls::Canceller> poll_cancellers_;
  bool has_begun_ = false;
  Millis last_written_at_ = system_clock().steady();
  std::unique_ptr<Timer> timer_;
};

}  // namespace

CommitListener add_event_stream_route(Routes& routes, const ShardAccess& shards) {
  // Each stream holds a copy of `slots`, so `use_count()` counts them however they end.
  auto handle = [slots = std::make_shared<const bool>()](const CallPtr& call) {
    if (slots.use_count() > streams_max)
      throw RequestError(ErrorKind::overloaded, "overloaded",
                         fmt::format("{} event streams are open, which is the limit", streams_max));
    std::make_shared<EventStream>(call, slots)->open();
  };
  routes.push_back({"GET", "/v1/events", Right::read, Scope::domains, std::move(handle),
                    get_filter_parameters({"changes", "since"})});
  return add_event_feed(shards);
}

}  // namespace waybill::api
