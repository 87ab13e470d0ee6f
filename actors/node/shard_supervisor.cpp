#include "actors/node/shard_supervisor.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include "actors/shard/shard.hpp"

namespace waybill {
namespace {

constexpr Millis reload_after_failure_ms = 1'000;

}  // namespace

struct ShardSupervisor::Load {
  const ShardContext context;
  const std::vector<Member> members;
  bool are_members_outdated = false, are_services_outdated = false;
  /// Null after a failure.
  std::unique_ptr<Shard> shard;
  std::string error;
};

ShardSupervisor::ShardSupervisor(ShardId id, const NodeSettings& settings, const NodeContext& context,
                                 Hooks hooks)
    : id_(id),
      settings_(settings),
      context_(context),
      loop_(context.get_loop(id).loop),
      hooks_(std::move(hooks)),
      members_{{settings.name, {}}},
      reload_timer_(loop_.make_timer([this] {
        if (is_assigned() && !handle_) load();
      })) {}

ShardSupervisor::~ShardSupervisor() = default;

void ShardSupervisor::handle_assigned(std::uint64_t term, const ShardHead& head) {
  unload("the shard was assigned to this node again");
  term_ = term;
  is_handing_over_ = false;
  head_ = head;
  load();
}

void ShardSupervisor::handle_revoked(const std::string& reason) {
  if (handle_) spdlog::info("shard {} is no longer served here: {}", id_, reason);
  term_ = 0;
  last_error_ = reason;
  unload(reason);
}

void ShardSupervisor::handle_stored(CommitPtr commit) {
  head_ = commit->head();
  if (handle_) handle_->notify_stored(std::move(commit));
}

void ShardSupervisor::load() {
  context_.state_stores.catch_up(id_, [this, &loop = loop_, generation = ++generation_] {
    loop.post([=, this] {
      if (generation_ != generation) return;
      // The last commit of a shard that failed may have been stored meanwhile.
      context_.state_stores.get_applied_commit(id_) == head_.number ? start_load() : load();
    });
  });
}

void ShardSupervisor::start_load() {
  Load& pending = *(loads_[generation_] = std::make_unique<Load>(make_context(), members_));
  context_.run_in_background([this, &pending, generation = generation_] {
    try {
      pending.shard = std::make_unique<Shard>(pending.context, pending.members);
    } catch (const std::exception& error) {
      log_shard_failure(id_, error);
      pending.error = error.what();
    }
    loop_.post([=, this] { finish_load(generation); });
  });
}

void ShardSupervisor::finish_load(std::uint64_t generation) {
  const std::unique_ptr<Load> finished = std::move(loads_.extract(generation).mapped());
  if (generation != generation_ || finished->context.head.number != head_.number) {
    destroy_in_background(context_, std::move(finished->shard));
    if (generation == generation_) load();
    return;
  }
  if (!finished->shard) return fail(finished->error);
  handle_ = std::make_unique<ShardHandle>(finished->context, std::move(finished->shard));
  is_loaded_ = true;
  if (finished->are_members_outdated) handle_->set_members(members_);
  if (finished->are_services_outdated) handle_->update_service({}, {});
  if (is_draining_) handle_->drain();
  hooks_.on_opened();
}

ShardContext ShardSupervisor::make_context() {
  const auto on_failure = [this, generation = generation_](const std::string& reason) {
    if (generation_ == generation) fail(reason);
  };
  // Another node's commit revokes the term before the sync completes, and that changes the generation.
  const auto check_ownership = [this, generation = generation_](std::uint64_t check_id) {
    context_.journal.sync(ShardSet().set(id_), [=, this, &loop = loop_](bool is_synced) {
      if (!is_synced) return;
      loop.post([=, this] {
        if (generation_ == generation) handle_->confirm_ownership(check_id);
      });
    });
  };
  // Pinned now, because the last deliveries of a term start after it has ended.
  const auto deliver =
      std::bind_front(hooks_.deliver, context_.pin_shard ? context_.pin_shard(id_) : nullptr);
  return {id_,         term_,      head_,           settings_,           context_,           deliver,
          hooks_.stop, on_failure, check_ownership, hooks_.send_request, hooks_.get_services};
}

void ShardSupervisor::fail(const std::string& reason) {
  last_error_ = reason;
  unload(reason);
  reload_timer_->schedule_in(reload_after_failure_ms);
}

void ShardSupervisor::unload(const std::string& reason) {
  ++generation_;
  is_loaded_ = false;
  if (const auto handle = std::exchange(handle_, nullptr)) handle->stop(reason);
}

void ShardSupervisor::set_members(std::vector<Member> members) {
  members_ = std::move(members);
  for (const auto& [generation, pending] : loads_) pending->are_members_outdated = true;
  if (handle_) handle_->set_members(members_);
}

void ShardSupervisor::update_service(const std::string& domain, const std::string& name) {
  for (const auto& [generation, pending] : loads_) pending->are_services_outdated = true;
  if (handle_) handle_->update_service(domain, name);
}

void ShardSupervisor::begin_handover(std::function<void()> done) {
  is_handing_over_ = true;
  handle_ ? handle_->finish_requests(std::move(done)) : done();
}

void ShardSupervisor::drain() {
  is_draining_ = true;
  if (handle_) handle_->drain();
}

}  // namespace waybill
